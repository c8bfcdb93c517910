#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "support/numeric/data_type.h"

namespace ridge {

using Index = std::int64_t;
using Shape = std::vector<Index>;

inline constexpr Index kMaxRank = 8;
inline constexpr Index kMaxElements = Index{1} << 31;

constexpr Index divide_up(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index multiple) { return divide_up(value, multiple) * multiple; }

Index element_count(std::span<const Index> shape);

// Throws InputError for an empty dimension, or past the limits above. Call it before trusting a shape from outside.
void check_shape(const Shape& shape);

// The stride of each axis of a dense row-major tensor.
Shape dense_strides(const Shape& shape);

// An order of axes says, for each axis of a result, which axis of the source it is.
Shape natural_order(Index rank);
Shape inverse_order(const Shape& order);
Shape in_order(const Shape& shape, const Shape& order);

// "1x3x224x224"
std::string shape_text(const Shape& shape);

// Dense, row-major elements in host memory. Whatever its type, `values` has them as f32, which is enough to compare or
// to print them. An integral type also has them exactly, so make such a tensor with one of the functions below.
struct Tensor {
  Shape shape;
  std::vector<float> values;
  DataType type = DataType::f32;
  std::vector<std::int64_t> integers;

  // The integers wrap around into the type's range.
  static Tensor of_integers(Shape shape, DataType type, std::span<const std::int64_t> integers);
  // From and to packed elements of the tensor's own type.
  static Tensor unpack(Shape shape, DataType type, const void* bytes);
  void pack(void* bytes) const;

  // Converted as TypeTraits describes.
  Tensor as(DataType other) const;
};

// Values that depend on the seed and their position alone, so any part can be made on any machine.
// They are uniform in (-1, 1) and never zero.
void fill_seeded(std::uint64_t seed, Index first, std::span<float> values);
Tensor seeded_tensor(const Shape& shape, std::uint64_t seed);

// max|actual - expected| / max|expected|. It is infinite if the sizes differ or any value is not finite.
double relative_error(std::span<const float> actual, std::span<const float> expected);

}  // namespace ridge
