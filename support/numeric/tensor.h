#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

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

// Dense, row-major values in host memory.
struct Tensor {
  Shape shape;
  std::vector<float> values;
};

// Values that depend on the seed and their position alone, so any part can be made on any machine.
// They are uniform in (-1, 1) and never zero.
void fill_seeded(std::uint64_t seed, Index first, std::span<float> values);
Tensor seeded_tensor(const Shape& shape, std::uint64_t seed);

// max|actual - expected| / max|expected|. It is infinite if the sizes differ or any value is not finite.
double relative_error(std::span<const float> actual, std::span<const float> expected);

}  // namespace ridge
