#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "support/numeric/tensor.h"

namespace ridge {

// A tensor that is fixed before a network runs. Its values are made on demand, from a file, a seed or another
// constant, so that a graph is cheap to inspect and a provider can pack weights without a second copy in memory.
// It holds real numbers, which are read as f32, or else integers or booleans, which can also be read exactly.
class Constant {
 public:
  // Fills `values` with the row-major elements from `first` on.
  using Source = std::function<void(Index first, std::span<float> values)>;
  using IntegerSource = std::function<void(Index first, std::span<std::int64_t> values)>;
  // Fills `bytes` with the stored elements from byte `offset` on. Both cover whole blocks.
  using ByteSource = std::function<void(Index offset, std::span<std::byte> bytes)>;

  Constant() = default;
  // Without a source this is a placeholder, which a model's loader replaces with synthetic values.
  explicit Constant(Shape shape, Source source = {});
  // Of an integral type, in whose range the source's values must lie.
  Constant(Shape shape, DataType type, IntegerSource source);
  explicit Constant(Tensor tensor);

  // Real numbers that are stored in any real type, and that a kernel can read as they are.
  static Constant stored(Shape shape, DataType type, ByteSource source);
  static Constant filled(Shape shape, float value);
  static Constant filled(Shape shape, DataType type, std::int64_t value);
  // A vector of i64.
  static Constant indices(const Shape& values);
  // Uniform within `spread` of `centre`.
  static Constant seeded(Shape shape, std::uint64_t seed, float spread, float centre = 0);

  bool is_placeholder() const { return source_ == nullptr; }
  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  Index size() const { return element_count(shape_); }

  void read(Index first, std::span<float> values) const;
  std::vector<float> values() const;
  // These two are for an integral type.
  void read_integers(Index first, std::span<std::int64_t> values) const;
  std::vector<std::int64_t> integers() const;
  Tensor tensor() const;
  // Writes all the elements in the constant's own type. `bytes` must be aligned for a float.
  void pack(void* bytes) const;

  // Only reshaping keeps a constant stored. Any other is read as f32.
  bool is_stored() const { return byte_source_ != nullptr; }
  DataType stored_type() const { return stored_type_; }
  void read_stored(Index offset, std::span<std::byte> bytes) const;
  // Rounded to a type whose blocks its last axis must fill.
  Constant stored_as(DataType type) const;
  // Whether one is a copy of the other.
  bool is_same(const Constant& other) const { return source_ == other.source_ && shape_ == other.shape_; }

  Constant reshaped(Shape shape) const;
  // As a matrix, with the first axis for rows and the rest for columns, transposed.
  Constant transposed() const;
  // Axis i of the result is axis order[i].
  Constant permuted(const Shape& order) const;
  // Filters of [outputs, channels, height, width] as [outputs, height, width, channels].
  Constant channels_last() const;
  // Multiplies everything under index i of the first axis by factors[i].
  Constant scaled(std::vector<float> factors) const;

 private:
  Shape shape_;
  DataType type_ = DataType::f32;
  std::shared_ptr<const Source> source_;
  std::shared_ptr<const IntegerSource> integer_source_;
  DataType stored_type_ = DataType::f32;
  std::shared_ptr<const ByteSource> byte_source_;
};

}  // namespace ridge
