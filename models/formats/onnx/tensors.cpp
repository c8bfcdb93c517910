#include "models/formats/onnx/tensors.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "support/error.h"

namespace ridge::onnx_format {
namespace {

struct NumberedType {
  int number;
  DataType type;
};

// Quantised bytes are last, so that their number is read as plain integers.
constexpr auto kNumberedTypes = std::to_array<NumberedType>({
    {1, DataType::f32},
    {2, DataType::u8},
    {3, DataType::i8},
    {4, DataType::u16},
    {5, DataType::i16},
    {6, DataType::i32},
    {7, DataType::i64},
    {9, DataType::boolean},
    {10, DataType::f16},
    {11, DataType::f64},
    {12, DataType::u32},
    {13, DataType::u64},
    {16, DataType::bf16},
    {3, DataType::qint8},
});

// A u64 has its bits in an int64_t.
Exact value_of_bits(DataType type, std::int64_t bits) {
  return type == DataType::u64 ? static_cast<Exact>(static_cast<std::uint64_t>(bits)) : static_cast<Exact>(bits);
}

// Only a malformed file has a value to clamp.
std::int64_t bits_of_value(Exact value) {
  value = std::fmin(std::fmax(value, -0x1p63L), 0x1p64L - 1);
  return static_cast<std::int64_t>(value < 0x1p63L ? value : value - 0x1p64L);
}

}  // namespace

DataType element_type(Index number) {
  const StoredTensor found = StoredTensor::of_type(number);
  if (found.unsupported_type) fail("element type {} is not supported", number);
  return found.type;
}

int onnx_type_number(DataType type) {
  const auto row = std::ranges::find(kNumberedTypes, type, &NumberedType::type);
  if (row == kNumberedTypes.end()) fail<Unsupported>("ONNX has no element type for {}", type_name(type));
  return row->number;
}

std::optional<Range> small_integer_range(DataType type) {
  if (!is_integral(type) || stored_size(type) > 2) return std::nullopt;
  return Range{traits_of(type).lowest, traits_of(type).highest + 1};
}

Literal Literal::list(const Shape& integers) { return {{std::ssize(integers)}, {integers.begin(), integers.end()}}; }

Literal Literal::of(const Constant& constant) {
  if (!is_integral(constant.type())) {
    const std::vector<float> reals = constant.values();
    return {constant.shape(), {reals.begin(), reals.end()}};
  }
  Literal literal{constant.shape()};
  for (const std::int64_t bits : constant.integers()) literal.values.push_back(value_of_bits(constant.type(), bits));
  return literal;
}

Shape Literal::integers() const {
  constexpr Exact kFarPastAnySize = 0x1p50L;  // Slice takes the largest int64 for "to the end"
  Shape whole;
  for (const Exact value : values) {
    if (std::isnan(value)) fail("a size or an index is not a number");
    whole.push_back(static_cast<Index>(std::clamp(value, -kFarPastAnySize, kFarPastAnySize)));
  }
  return whole;
}

Constant Literal::constant(DataType type) const {
  if (values.empty()) fail("one of its inputs is empty");
  if (!is_integral(type)) return Constant(Tensor{shape, {values.begin(), values.end()}});
  std::vector<std::int64_t> bits(values.size());
  std::ranges::transform(values, bits.begin(), bits_of_value);
  return Constant(Tensor::of_integers(shape, type, bits));
}

StoredTensor StoredTensor::of_type(Index number) {
  const auto row = std::ranges::find(kNumberedTypes, number, &NumberedType::number);
  return row != kNumberedTypes.end() ? StoredTensor{row->type} : StoredTensor{.unsupported_type = number};
}

StoredTensor generated(DataType type, const Shape& shape, const std::function<Exact(Index)>& element) {
  Shape filled = shape;
  std::ranges::replace(filled, 0, 1);
  check_shape(filled);
  if (element_count(shape) <= kMaxLiteral) {
    Literal literal{shape};
    for (Index i = 0; i < element_count(shape); ++i) literal.values.push_back(element(i));
    return {.type = type, .literal = literal};
  }
  if (is_integral(type)) {
    return {type, Constant(shape, type, [element](Index first, std::span<std::int64_t> values) {
              for (std::int64_t& value : values) value = bits_of_value(element(first++));
            })};
  }
  return {type, Constant(shape, [element](Index first, std::span<float> values) {
            for (float& value : values) value = static_cast<float>(element(first++));
          })};
}

std::optional<StoredTensor> converted(Literal literal, DataType type) {
  for (Exact& value : literal.values) {
    if (type == DataType::boolean) {
      value = value != 0 ? 1 : 0;
    } else if (!is_integral(type)) {
      value = type == DataType::f64 ? static_cast<double>(value) : double{static_cast<float>(value)};
    } else if (value >= -0x1p63L && value < 0x1p63L) {
      const std::int64_t bits = bits_of_value(value);
      value = value_of_bits(type, Tensor::of_integers({}, type, {&bits, 1}).integers[0]);
    } else {
      return std::nullopt;
    }
  }
  return StoredTensor{.type = type, .literal = std::move(literal)};
}

}  // namespace ridge::onnx_format
