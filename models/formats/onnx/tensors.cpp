#include "models/formats/onnx/tensors.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace ridge::onnx_format {

Type element_type(Index number) {
  constexpr Index kString = 8;
  const bool plain = number >= static_cast<Index>(Type::f32) && number <= static_cast<Index>(Type::u64);
  if ((!plain || number == kString) && number != static_cast<Index>(Type::bf16)) {
    fail("element type {} is not supported", number);
  }
  return static_cast<Type>(number);
}

bool is_integral(Type type) {
  return type != Type::f32 && type != Type::f16 && type != Type::f64 && type != Type::bf16;
}

std::optional<Range> small_integer_range(Type type) {
  switch (type) {
    case Type::boolean: return Range{0, 2};
    case Type::u8: return Range{0, 1 << 8};
    case Type::i8: return Range{-(1 << 7), 1 << 7};
    case Type::u16: return Range{0, 1 << 16};
    case Type::i16: return Range{-(1 << 15), 1 << 15};
    default: return std::nullopt;
  }
}

Literal Literal::list(const Shape& integers) { return {{std::ssize(integers)}, {integers.begin(), integers.end()}}; }

Shape Literal::integers() const {
  constexpr double kFarPastAnySize = 0x1p50;  // Slice takes the largest int64 for "to the end"
  Shape whole;
  for (const double value : values) {
    if (std::isnan(value)) fail("a size or an index is not a number");
    whole.push_back(static_cast<Index>(std::clamp(value, -kFarPastAnySize, kFarPastAnySize)));
  }
  return whole;
}

Constant Literal::constant() const {
  if (values.empty()) fail("one of its inputs is empty");
  return Constant(Tensor{shape, {values.begin(), values.end()}});
}

StoredTensor generated(Type type, const Shape& shape, const std::function<double(Index)>& element) {
  Shape filled = shape;
  std::ranges::replace(filled, 0, 1);
  check_shape(filled);
  if (element_count(shape) > kMaxLiteral) {
    return {type, Constant(shape, [element](Index first, std::span<float> values) {
              for (float& value : values) value = static_cast<float>(element(first++));
            })};
  }
  Literal literal{shape};
  for (Index i = 0; i < element_count(shape); ++i) literal.values.push_back(element(i));
  return {.type = type, .literal = literal};
}

}  // namespace ridge::onnx_format
