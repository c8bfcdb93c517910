#include "models/formats/tensorflow/literals.h"

#include <algorithm>
#include <array>

#include "support/error.h"

namespace ridge::tensorflow {
namespace {

using Literal = std::shared_ptr<const schema::Literal>;

constexpr std::array<std::pair<schema::Type, DataType>, 13> kTypes = {{
    {schema::DT_FLOAT, DataType::f32},
    {schema::DT_HALF, DataType::f16},
    {schema::DT_BFLOAT16, DataType::bf16},
    {schema::DT_DOUBLE, DataType::f64},
    {schema::DT_INT8, DataType::i8},
    {schema::DT_UINT8, DataType::u8},
    {schema::DT_INT16, DataType::i16},
    {schema::DT_UINT16, DataType::u16},
    {schema::DT_INT32, DataType::i32},
    {schema::DT_UINT32, DataType::u32},
    {schema::DT_INT64, DataType::i64},
    {schema::DT_UINT64, DataType::u64},
    {schema::DT_BOOL, DataType::boolean},
}};

// Values are packed, or else listed, each in the low bytes of an entry. The last of a list that is too short fills the
// rest.
template <class List>
Constant read_values(const Literal& literal, DataType type, const List& list) {
  const Shape shape = read_dimensions(literal->tensor_shape());
  check_shape(shape);
  const Index count = element_count(shape);
  const Index bytes = std::ssize(literal->tensor_content());
  if (bytes > 0 && bytes != stored_size(type, count)) {
    fail("it has {} bytes, and its shape of {} needs {}", bytes, shape_text(shape), stored_size(type, count));
  }
  if (bytes == 0) {
    if (list.size() > count) fail("it has {} values, and its shape is {}", list.size(), shape_text(shape));
    if (count - list.size() > channels_last::kMaxFilledElements) {
      fail("it passes the limit of {} repeated values", channels_last::kMaxFilledElements);
    }
    if (list.empty()) return Constant::filled(shape, type, 0);
  }
  const auto decoding = [&]<class Number>(void (*decode)(const void*, std::span<Number>)) {
    return [literal, type, decode, &list](Index first, std::span<Number> values) {
      const std::string& packed = literal->tensor_content();
      if (!packed.empty()) return decode(packed.data() + stored_size(type, first), values);
      for (Number& value : values) decode(list.data() + std::min<Index>(first++, list.size() - 1), {&value, 1});
    };
  };
  if (is_integral(type)) return {shape, type, decoding(traits_of(type).to_integers)};
  return Constant(shape, decoding(traits_of(type).to_floats));
}

}  // namespace

std::optional<DataType> data_type(schema::Type type) {
  for (const auto& [named, own] : kTypes) {
    if (named == type) return own;
  }
  return std::nullopt;
}

schema::Type schema_type(DataType type) {
  for (const auto& [named, own] : kTypes) {
    if (own == type) return named;
  }
  fail<std::logic_error>("TensorFlow has no type {}", type_name(type));
}

Shape read_dimensions(const schema::Dimensions& dimensions) {
  Shape shape;
  for (const auto& dimension : dimensions.dim()) shape.push_back(dimension.size());
  return shape;
}

Constant read_literal(const Literal& literal) {
  const std::optional<DataType> type = data_type(literal->dtype());
  if (!type) fail("the type {} is not supported", schema::Type_Name(literal->dtype()));
  switch (*type) {
    case DataType::f32: return read_values(literal, *type, literal->float_val());
    case DataType::f64: return read_values(literal, *type, literal->double_val());
    case DataType::f16:
    case DataType::bf16: return read_values(literal, *type, literal->half_val());
    case DataType::boolean: return read_values(literal, *type, literal->bool_val());
    case DataType::u32: return read_values(literal, *type, literal->uint32_val());
    case DataType::i64: return read_values(literal, *type, literal->int64_val());
    case DataType::u64: return read_values(literal, *type, literal->uint64_val());
    default: return read_values(literal, *type, literal->int_val());
  }
}

}  // namespace ridge::tensorflow
