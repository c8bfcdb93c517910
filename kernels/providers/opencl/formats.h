#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kernels/core/integer.h"
#include "kernels/providers/opencl/arguments.h"
#include "kernels/providers/opencl/programs.h"

// The host's side of cl/common/tensors.cl.
namespace ridge::opencl {

// What a kernel takes for a TENSOR.
struct Operand {
  const DeviceMemory* memory;
  Storage storage;
};

// How a kernel reads or writes a real tensor.
struct Format {
  Format() : Format(Encoding()) {}
  explicit Format(const Encoding& encoding);

  // A channels-first tensor, such as a GEMM's, has no pixel stride of its own and takes `dense_stride`.
  Operand at(const Buffer& buffer, Index dense_stride = 0) const;

  DataType element;
  Index type;
  Scaling scaling;
};

// The formats of a problem's tensors, and its post-ops. Where the problem is one of integers, they are such that a
// kernel's usual arithmetic is that of kernels/core/integer.h.
struct Formats {
  explicit Formats(const Request& request);

  // The last input stands in for any that the problem lacks.
  const Format& input(std::size_t index) const { return inputs[std::min(index, inputs.size() - 1)]; }
  Operand input_at(const Binding& buffers, std::size_t index) const {
    return input(index).at(buffers.inputs[std::min(index, inputs.size() - 1)]);
  }

  Format output;
  std::vector<Format> inputs;
  PostOps post_ops;
  std::optional<Requantization> requantization;  // for a problem of integers
};

// Gives a program the types of its tensors, by the names that its source has for them.
ProgramSpec with_tensors(ProgramSpec spec, const std::map<std::string, Format>& tensors);

// A program's ACTIVATION. A CPU driver is slow to compile, so there the rarer kinds share a program.
Index activation_option(const PostOps& post_ops, const DeviceInfo& device);

// Whether a problem is a Conv or a Gemm whose kernel can apply the GELU that ends its epilogue.
bool fuses_gelu(const Problem& problem);

}  // namespace ridge::opencl
