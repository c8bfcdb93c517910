#include "kernels/providers/opencl/arguments.h"

#include "support/error.h"

namespace ridge::opencl {

static_assert(kClamp == int{Activation::clamp} && kHardSwish == int{Activation::hard_swish} &&
              kExp == int{Activation::exp});
static_assert(kAdd == int{Binary::add} && kPrelu == int{Binary::prelu});
static_assert(kMostLoops > kMaxRank, "a shuffle splits one axis");

Int::Int(Index value) : value_(static_cast<std::int32_t>(value)) { require(value); }

void Int::require(Index value) {
  constexpr Index kMost = Index{1} << 30;
  if (std::abs(value) > kMost) fail<Unsupported>("the OpenCL kernels count to {}, and this needs {}", kMost, value);
}

Index offset_of(const Buffer& buffer, DataType type) { return buffer.offset / stored_size(type); }

DataType bits_of(DataType type) {
  switch (stored_size(type)) {
    case 1: return DataType::u8;
    case 2: return DataType::u16;
    case 4: return DataType::u32;
    default: return DataType::u64;
  }
}

Shape broadcast_strides(const Shape& shape) {
  Shape strides = dense_strides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) strides[axis] *= shape[axis] > 1 ? 1 : 0;
  return strides;
}

Buffer advanced(Buffer buffer, Index bytes) {
  buffer.offset += bytes;
  return buffer;
}

Axis axis_of(const Slide& slide, Index input, Index output) {
  Int::require(slide.pad_before + input + slide.pad_after);  // every tap's position must fit
  return {input, output, slide.kernel, slide.stride, slide.dilation, slide.pad_before};
}

PostOps post_ops_of(const BasicEpilogue& epilogue) {
  constexpr Activation kUnclamped{Activation::clamp, -Activation::kUnbounded, Activation::kUnbounded};
  const Activation activation = epilogue.activation.kind == Activation::none ? kUnclamped : epilogue.activation;
  return {Index{activation.kind}, activation.a, activation.b, epilogue.residual ? 1 : 0};
}

}  // namespace ridge::opencl
