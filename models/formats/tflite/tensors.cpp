#include "models/formats/tflite/tensors.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "models/formats/tflite/operators.h"
#include "models/formats/tflite/sparsity.h"
#include "support/error.h"

namespace ridge::tflite {
namespace {

using schema::Type;

constexpr std::array<std::pair<Type, DataType>, 13> kTypes = {{
    {Type::FLOAT32, DataType::f32},
    {Type::FLOAT16, DataType::f16},
    {Type::BFLOAT16, DataType::bf16},
    {Type::FLOAT64, DataType::f64},
    {Type::INT8, DataType::i8},
    {Type::UINT8, DataType::u8},
    {Type::INT16, DataType::i16},
    {Type::UINT16, DataType::u16},
    {Type::INT32, DataType::i32},
    {Type::UINT32, DataType::u32},
    {Type::INT64, DataType::i64},
    {Type::UINT64, DataType::u64},
    {Type::BOOL, DataType::boolean},
}};

std::optional<DataType> data_type(Type type) {
  for (const auto& [named, own] : kTypes) {
    if (named == type) return own;
  }
  return std::nullopt;
}

bool holds_integers(const schema::Tensor& tensor) {
  return tensor.type() != Type::BOOL && is_integral(data_type(tensor.type()).value_or(DataType::f32));
}

// One scale of 0 means none.
bool is_quantised(const schema::Tensor& tensor) {
  const auto* scales = tensor.quantization() != nullptr ? tensor.quantization()->scale() : nullptr;
  return holds_integers(tensor) && scales != nullptr && scales->size() > 0 &&
         (scales->size() > 1 || scales->Get(0) != 0);
}

Quantization read_quantization(const schema::Quantization& stored, DataType type) {
  const auto [lowest, highest] = channels_last::integer_limits(type);
  Quantization made{{stored.scale()->begin(), stored.scale()->end()}, {}, lowest, highest};
  made.zero_points.resize(made.scales.size());
  const std::size_t count = stored.zero_point() != nullptr ? stored.zero_point()->size() : 0;
  if (count > 1 && count != made.scales.size()) fail("it has {} scales and {} zero points", made.scales.size(), count);
  // Writers do not always align these to their eight bytes.
  if (count > 0) std::memcpy(made.zero_points.data(), stored.zero_point()->Data(), count * sizeof(Index));
  if (count == 1) std::ranges::fill(made.zero_points, Index{made.zero_points[0]});
  return made;
}

// Quantised integers are read as real numbers, and any others exactly.
Constant stored_values(const Shape& shape, const schema::Tensor& tensor, const FileRegion& bytes) {
  const std::optional<DataType> known = data_type(tensor.type());
  if (!known) fail("the type {} is not supported", EnumNameType(tensor.type()));
  const DataType type = *known;
  check_shape(shape);
  if (const Index needed = stored_size(type, element_count(shape)); bytes.size < needed) {
    fail("it has {} bytes, and its shape of {} needs {}", bytes.size, shape_text(shape), needed);
  }
  const auto decoding = [&]<class Number>(void (*decode)(const void*, std::span<Number>)) {
    return [bytes, type, decode](Index first, std::span<Number> values) {
      std::vector<std::byte> piece(stored_size(type, std::ssize(values)));
      bytes.file->read(bytes.offset + stored_size(type, first), piece);
      decode(piece.data(), values);
    };
  };
  if (is_integral(type) && !is_quantised(tensor)) return {shape, type, decoding(traits_of(type).to_integers)};
  return Constant(shape, decoding(traits_of(type).to_floats));
}

// The source of a constant that has these values at these positions, and zeros elsewhere.
template <class Number>
auto scattering(const Shape& positions, const std::vector<Number>& stored) {
  using Entry = std::pair<Index, Number>;
  const auto entries = std::make_shared<std::vector<Entry>>();
  for (std::size_t i = 0; i < positions.size(); ++i) entries->emplace_back(positions[i], stored[i]);
  std::ranges::stable_sort(*entries, {}, &Entry::first);
  return [entries](Index first, std::span<Number> values) {
    std::ranges::fill(values, 0);
    auto next = std::ranges::lower_bound(*entries, first, {}, &Entry::first);
    for (; next != entries->end() && next->first < first + std::ssize(values); ++next) {
      values[next->first - first] = next->second;
    }
  };
}

Constant densified(const Shape& shape, const schema::Tensor& tensor, DataType type, const FileRegion& bytes) {
  const Shape positions = stored_positions(shape, *tensor.sparsity(), bytes.size);
  if (positions.empty()) return Constant::filled(shape, type, 0);
  const Constant stored = stored_values({std::ssize(positions)}, tensor, bytes);
  if (is_integral(type)) return {shape, type, scattering(positions, stored.integers())};
  return Constant(shape, scattering(positions, stored.values()));
}

Constant dequantised(const Constant& stored, const Quantization& quantization, Index axis) {
  const Shape& shape = stored.shape();
  const Index channels = std::ssize(quantization.scales);
  if (shape.size() == 1) axis = 0;  // some converters give a bias the axis of its filter
  if (channels > 1 && (!Range{0, std::ssize(shape)}.contains(axis) || shape[axis] != channels)) {
    fail("its {} scales do not match axis {} of its shape of {}", channels, axis, shape_text(shape));
  }
  const Index run = channels > 1 ? dense_strides(shape)[axis] : 1;
  return Constant(shape, [=](Index first, std::span<float> values) {
    stored.read(first, values);
    for (float& value : values) {
      const Index channel = first++ / run % channels;
      value = quantization.scales[channel] * (value - static_cast<float>(quantization.zero_points[channel]));
    }
  });
}

}  // namespace

schema::Type schema_type(DataType type) {
  for (const auto& [named, own] : kTypes) {
    if (own == type) return named;
  }
  fail<std::logic_error>("TFLite has no type {}", ridge::type_name(type));
}

channels_last::TensorRecord read_tensor(const schema::Tensor& tensor, const FileRegion& bytes) {
  Shape shape = read_axes(tensor.shape());
  channels_last::TensorRecord record{.type = data_type(tensor.type()).value_or(DataType::f32)};
  if (is_quantised(tensor)) record.quantization = read_quantization(*tensor.quantization(), record.type);
  if (tensor.is_variable() && bytes.size == 0) {  // as it is before the first run
    record.values = [shape, type = record.result_type()] {
      return channels_last::filled_with(shape, Tensor{{}, {0}}.as(type));
    };
  } else if (bytes.size > 0 || tensor.sparsity() != nullptr || std::ranges::count(shape, 0) > 0) {
    record.values = [&tensor, shape, bytes, type = record.result_type(), quantization = record.quantization] {
      if (tensor.quantization() != nullptr && tensor.quantization()->details_type() != 0) {
        fail("custom and blockwise quantisation are not supported");
      }
      const Constant stored =
          tensor.sparsity() != nullptr ? densified(shape, tensor, type, bytes) : stored_values(shape, tensor, bytes);
      return quantization ? dequantised(stored, *quantization, tensor.quantization()->axis()) : stored;
    };
  } else if (const Shape signature = read_axes(tensor.shape_signature()); signature.size() == shape.size()) {
    // A dynamic dimension is written as 1.
    for (std::size_t axis = 1; axis < shape.size(); ++axis) {
      if (signature[axis] == -1 && shape[axis] == 1) shape[axis] = 0;
    }
  }
  record.shape = shape;
  return record;
}

}  // namespace ridge::tflite
