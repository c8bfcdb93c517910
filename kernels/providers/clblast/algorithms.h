#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernels/providers/opencl/session.h"

// The ways in which CLBlast can make a product. None adds a bias.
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

struct Way {
  std::string name;
  Index scratch_floats = 0;
  std::function<void(const Operands&)> enqueue;
  bool transposed_weights = false;  // it wants a column for each output, where filters come as rows
};

// For a convolution of dense images in `layout`, with as much padding after as before. Only one without a window may
// be channels-last.
std::vector<Way> list_ways(opencl::Session& session, const Conv& conv, const Shape& input, Layout layout);

std::string library_version();

}  // namespace ridge::clblast
