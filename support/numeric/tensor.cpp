#include "support/numeric/tensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "support/error.h"

namespace ridge {
namespace {

// The finaliser of SplitMix64.
std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace

Index element_count(std::span<const Index> shape) {
  return std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies());
}

void check_shape(const Shape& shape) {
  if (std::ssize(shape) > kMaxRank) fail("a tensor has {} axes, and the limit is {}", shape.size(), kMaxRank);
  Index count = 1;
  for (const Index extent : shape) {
    if (extent < 1) fail("the shape {} has a dimension under 1", shape_text(shape));
    if (extent > kMaxElements / count) fail("the shape {} passes the limit of 2^31 elements", shape_text(shape));
    count *= extent;
  }
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), Index{1}, std::multiplies());
  return strides;
}

Shape natural_order(Index rank) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Shape inverse_order(const Shape& order) {
  Shape inverse(order.size());
  for (Index i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  return inverse;
}

Shape in_order(const Shape& shape, const Shape& order) {
  Shape result;
  for (const Index axis : order) result.push_back(shape[axis]);
  return result;
}

std::string shape_text(const Shape& shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

Tensor Tensor::of_integers(Shape shape, DataType type, std::span<const std::int64_t> integers) {
  if (std::ssize(integers) != element_count(shape)) throw std::logic_error("a tensor's integers do not fill its shape");
  std::vector<std::byte> bytes(stored_size(type, std::ssize(integers)));
  traits_of(type).from_integers(integers, bytes.data());
  return unpack(std::move(shape), type, bytes.data());
}

Tensor Tensor::unpack(Shape shape, DataType type, const void* bytes) {
  const Index count = element_count(shape);
  Tensor tensor{std::move(shape), std::vector<float>(count), type};
  traits_of(type).to_floats(bytes, tensor.values);
  if (is_integral(type)) {
    tensor.integers.resize(count);
    traits_of(type).to_integers(bytes, tensor.integers);
  }
  return tensor;
}

void Tensor::pack(void* bytes) const {
  if (!is_integral(type)) return traits_of(type).from_floats(values, bytes);
  if (integers.size() != values.size()) throw std::logic_error("an integral tensor lacks its integers");
  traits_of(type).from_integers(integers, bytes);
}

Tensor Tensor::as(DataType other) const {
  if (other == type) return *this;
  if (is_integral(type) && is_integral(other)) return of_integers(shape, other, integers);
  if (std::ssize(values) != element_count(shape)) throw std::logic_error("a tensor's values do not fill its shape");
  std::vector<std::byte> bytes(stored_size(other, std::ssize(values)));
  traits_of(other).from_floats(values, bytes.data());
  return unpack(shape, other, bytes.data());
}

void fill_seeded(std::uint64_t seed, Index first, std::span<float> values) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  std::uint64_t state = scramble(seed + kGoldenRatio) + static_cast<std::uint64_t>(first) * kGoldenRatio;
  for (float& value : values) {
    state += kGoldenRatio;
    const auto odd = static_cast<std::int32_t>(scramble(state) >> 40) | 1;
    value = static_cast<float>(odd - (1 << 23)) * 0x1p-23F;
  }
}

Tensor seeded_tensor(const Shape& shape, std::uint64_t seed) {
  Tensor tensor{shape, std::vector<float>(element_count(shape))};
  fill_seeded(seed, 0, tensor.values);
  return tensor;
}

double relative_error(std::span<const float> actual, std::span<const float> expected) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (actual.size() != expected.size()) return kInfinity;
  double worst = 0;
  double largest = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double wanted = expected[i];
    const double distance = std::abs(actual[i] - wanted);
    if (!std::isfinite(distance)) return kInfinity;
    worst = std::max(worst, distance);
    largest = std::max(largest, std::abs(wanted));
  }
  return worst == 0 ? 0 : worst / largest;
}

}  // namespace ridge
