#include "models/formats/tensorflow/literals.h"

#include <algorithm>

#include "support/error.h"
#include "support/numeric/elements.h"

namespace ridge::tensorflow {
namespace {

using Literal = std::shared_ptr<const schema::Literal>;

// Values are packed as `Stored`, or else listed. The last of a list that is too short fills the rest.
template <class Stored, class List>
Constant read_values(const Literal& literal, const List& list) {
  const Shape shape = read_dimensions(literal->tensor_shape());
  check_shape(shape);
  const Index count = element_count(shape);
  if (const Index bytes = std::ssize(literal->tensor_content()); bytes > 0) {
    if (bytes != count * kCodingOf<Stored>.bytes) {
      fail("it has {} bytes, and its shape of {} needs {}", bytes, shape_text(shape), count * kCodingOf<Stored>.bytes);
    }
    return Constant(shape, [literal](Index first, std::span<float> values) {
      decode_elements<Stored>(literal->tensor_content().data() + first * sizeof(Stored), values);
    });
  }
  if (list.size() > count) fail("it has {} values, and its shape is {}", list.size(), shape_text(shape));
  if (count - list.size() > channels_last::kMaxFilledElements) {
    fail("it passes the limit of {} repeated values", channels_last::kMaxFilledElements);
  }
  if (list.empty()) return Constant::filled(shape, 0);
  return Constant(shape, [literal, &list](Index first, std::span<float> values) {
    for (float& value : values) {
      const auto listed = list[static_cast<int>(std::min<Index>(first++, list.size() - 1))];
      if constexpr (std::is_same_v<Stored, Half>) {
        value = static_cast<float>(Half{static_cast<std::uint16_t>(listed)});
      } else {
        value = static_cast<float>(listed);
      }
    }
  });
}

}  // namespace

channels_last::ElementKind element_kind_of(schema::Type type) {
  using channels_last::ElementKind;
  if (type == schema::DT_BOOL) return ElementKind::boolean;
  return schema::Type_Name(type).find("INT") != std::string::npos ? ElementKind::integer : ElementKind::real;
}

std::optional<Range> small_integer_range(schema::Type type) {
  switch (type) {
    case schema::DT_UINT8: return Range{0, 1 << 8};
    case schema::DT_INT8: return Range{-(1 << 7), 1 << 7};
    case schema::DT_UINT16: return Range{0, 1 << 16};
    case schema::DT_INT16: return Range{-(1 << 15), 1 << 15};
    default: return std::nullopt;
  }
}

Shape read_dimensions(const schema::Dimensions& dimensions) {
  Shape shape;
  for (const auto& dimension : dimensions.dim()) shape.push_back(dimension.size());
  return shape;
}

Constant read_literal(const Literal& literal) {
  switch (literal->dtype()) {
    case schema::DT_FLOAT: return read_values<float>(literal, literal->float_val());
    case schema::DT_DOUBLE: return read_values<double>(literal, literal->double_val());
    case schema::DT_HALF: return read_values<Half>(literal, literal->half_val());
    case schema::DT_BOOL: return read_values<std::uint8_t>(literal, literal->bool_val());
    case schema::DT_INT8: return read_values<std::int8_t>(literal, literal->int_val());
    case schema::DT_UINT8: return read_values<std::uint8_t>(literal, literal->int_val());
    case schema::DT_INT16: return read_values<std::int16_t>(literal, literal->int_val());
    case schema::DT_INT32: return read_values<std::int32_t>(literal, literal->int_val());
    case schema::DT_INT64: return read_values<std::int64_t>(literal, literal->int64_val());
    default: fail("the type {} is not supported", schema::Type_Name(literal->dtype()));
  }
}

}  // namespace ridge::tensorflow
