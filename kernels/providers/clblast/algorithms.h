#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernels/providers/opencl/session.h"

// CLBlast's algorithms for convolution and GEMM. None adds a bias.
namespace ridge::clblast {

inline constexpr const char* kIm2col = "im2col";
inline constexpr const char* kConvgemm = "convgemm";

// A dense tensor in the device's memory. The offset counts floats.
struct Operand {
  cl_mem memory;
  Index offset;
};

struct Operands {
  Operand input;
  Operand output;
  Operand scratch;
  cl_mem weights;
};

struct Algorithm {
  std::string name;
  Index scratch_floats = 0;
  std::function<void(const Operands&)> enqueue;
  bool transposed_weights = false;  // whether it wants weights as [inputs, outputs], not [outputs, inputs]
};

// The algorithms for a convolution of dense images in `layout`, with as much padding after as before. Only a plain 1x1
// convolution may be channels-last.
std::vector<Algorithm> list_algorithms(opencl::Session& session, const Conv& conv, const Shape& input, Layout layout);

// Has the library use the results of its tuners in this folder on the session's device, from now on. Returns the
// kernels that they are for. Throws InputError for files that it cannot use.
std::vector<std::string> use_tuner_results(const opencl::Session& session, const Path& folder);

std::string library_version();

}  // namespace ridge::clblast
