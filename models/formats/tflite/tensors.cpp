#include "models/formats/tflite/tensors.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "models/formats/tflite/operators.h"
#include "models/formats/tflite/sparsity.h"
#include "support/error.h"
#include "support/numeric/elements.h"

namespace ridge::tflite {
namespace {

using schema::Type;

struct Storage {
  ElementCoding coding;
  std::optional<Range> integers;  // those that it holds, the end included
};

template <class Integer>
Storage integer_storage() {
  return {kCodingOf<Integer>, Range{std::numeric_limits<Integer>::min(), std::numeric_limits<Integer>::max()}};
}

std::optional<Storage> storage_of(Type type) {
  static const std::map<Type, Storage> kStorages = {
      {Type::FLOAT16, {kCodingOf<Half>}},
      {Type::FLOAT32, {kCodingOf<float>}},
      {Type::FLOAT64, {kCodingOf<double>}},
      {Type::BOOL, {kCodingOf<std::uint8_t>}},
      {Type::INT8, integer_storage<std::int8_t>()},
      {Type::UINT8, integer_storage<std::uint8_t>()},
      {Type::INT16, integer_storage<std::int16_t>()},
      {Type::UINT16, integer_storage<std::uint16_t>()},
      {Type::INT32, integer_storage<std::int32_t>()},
      {Type::UINT32, integer_storage<std::uint32_t>()},
      {Type::INT64, integer_storage<std::int64_t>()},
  };
  return kStorages.contains(type) ? std::optional(kStorages.at(type)) : std::nullopt;
}

bool holds_integers(const schema::Tensor& tensor) {
  const std::optional<Storage> storage = storage_of(tensor.type());
  return storage && storage->integers;
}

// One scale of 0 means none.
bool is_quantised(const schema::Tensor& tensor) {
  const auto* scales = tensor.quantization() != nullptr ? tensor.quantization()->scale() : nullptr;
  return holds_integers(tensor) && scales != nullptr && scales->size() > 0 &&
         (scales->size() > 1 || scales->Get(0) != 0);
}

Quantization read_quantization(const schema::Quantization& stored, const Range& integers) {
  Quantization made{{stored.scale()->begin(), stored.scale()->end()}, {}, integers.begin, integers.end};
  made.zero_points.resize(made.scales.size());
  const std::size_t count = stored.zero_point() != nullptr ? stored.zero_point()->size() : 0;
  if (count > 1 && count != made.scales.size()) fail("it has {} scales and {} zero points", made.scales.size(), count);
  // Writers do not always align these to their eight bytes.
  if (count > 0) std::memcpy(made.zero_points.data(), stored.zero_point()->Data(), count * sizeof(Index));
  if (count == 1) std::ranges::fill(made.zero_points, Index{made.zero_points[0]});
  return made;
}

Constant stored_values(const Shape& shape, Type type, const FileRegion& bytes) {
  const std::optional<Storage> storage = storage_of(type);
  if (!storage) fail("the type {} is not supported", EnumNameType(type));
  check_shape(shape);
  const ElementCoding coding = storage->coding;
  if (const Index needed = element_count(shape) * coding.bytes; bytes.size < needed) {
    fail("it has {} bytes, and its shape of {} needs {}", bytes.size, shape_text(shape), needed);
  }
  return Constant(shape, [bytes, coding](Index first, std::span<float> values) {
    std::vector<std::byte> piece(values.size() * coding.bytes);
    bytes.file->read(bytes.offset + first * coding.bytes, piece);
    coding.decode(piece.data(), values);
  });
}

Constant densified(const Shape& shape, const schema::Tensor& tensor, const FileRegion& bytes) {
  const Shape positions = stored_positions(shape, *tensor.sparsity(), bytes.size);
  if (positions.empty()) return Constant::filled(shape, 0);
  const std::vector<float> stored = stored_values({std::ssize(positions)}, tensor.type(), bytes).values();
  const auto entries = std::make_shared<std::vector<std::pair<Index, float>>>();
  for (std::size_t i = 0; i < positions.size(); ++i) entries->emplace_back(positions[i], stored[i]);
  std::ranges::stable_sort(*entries, {}, &std::pair<Index, float>::first);
  return Constant(shape, [entries](Index first, std::span<float> values) {
    std::ranges::fill(values, 0);
    auto next = std::ranges::lower_bound(*entries, first, {}, &std::pair<Index, float>::first);
    for (; next != entries->end() && next->first < first + std::ssize(values); ++next) {
      values[next->first - first] = next->second;
    }
  });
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

channels_last::ElementKind element_kind_of(const schema::Tensor& tensor) {
  using channels_last::ElementKind;
  if (tensor.type() == Type::BOOL) return ElementKind::boolean;
  return holds_integers(tensor) && !is_quantised(tensor) ? ElementKind::integer : ElementKind::real;
}

std::optional<Range> small_integer_range(const schema::Tensor& tensor) {
  const std::optional<Storage> storage = storage_of(tensor.type());
  if (!storage || !storage->integers || storage->coding.bytes > 2 || is_quantised(tensor)) return std::nullopt;
  return Range{storage->integers->begin, storage->integers->end + 1};
}

channels_last::TensorRecord read_tensor(const schema::Tensor& tensor, const FileRegion& bytes) {
  Shape shape = read_axes(tensor.shape());
  channels_last::TensorRecord record;
  if (is_quantised(tensor)) {
    record.quantization = read_quantization(*tensor.quantization(), *storage_of(tensor.type())->integers);
  }
  if (bytes.size > 0 || tensor.sparsity() != nullptr || std::ranges::count(shape, 0) > 0) {
    record.values = [&tensor, shape, bytes, quantization = record.quantization] {
      if (tensor.quantization() != nullptr && tensor.quantization()->details_type() != 0) {
        fail("custom and blockwise quantisation are not supported");
      }
      const Constant stored =
          tensor.sparsity() != nullptr ? densified(shape, tensor, bytes) : stored_values(shape, tensor.type(), bytes);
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
