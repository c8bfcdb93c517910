#pragma once

#include <cstdint>

#include "kernels/core/kernel.h"

// The host's side of the structures that kernels take.
namespace ridge::opencl {

// A kernel's 32-bit `int`. Throws Unsupported for a value so large that the kernel's index arithmetic could overflow.
class Int {
 public:
  Int(Index value = 0);

  static void require(Index value);
  Index value() const { return value_; }

 private:
  std::int32_t value_;
};

#include "kernels/providers/opencl/cl/common/arguments.h"

// The buffer's offset, in elements.
Index offset_of(const Buffer& buffer, DataType type = DataType::f32);

// The unsigned type of the same size, so that one program moves the elements of several types.
DataType bits_of(DataType type);

// Those of a dense tensor, with 0 for an axis of size 1.
Shape broadcast_strides(const Shape& shape);

// The same memory from so many bytes on.
Buffer advanced(Buffer buffer, Index bytes);

Axis axis_of(const Slide& slide, Index input, Index output);

// The lack of an activation becomes a clamp with infinite bounds, so that one program serves both.
PostOps post_ops_of(const BasicEpilogue& epilogue);

}  // namespace ridge::opencl
