// Chooses the scales and the integers of blocks. See blocks.h for what they mean.
#include <algorithm>
#include <cmath>

#include "support/numeric/blocks.h"

namespace ridge {
namespace {

// value = scale * (integer - zero) + minimum
struct Line {
  float scale;
  float minimum;
};

float reciprocal(float value) { return std::isnormal(value) ? 1 / value : 0; }

float farthest_from_zero(std::span<const float> values) {
  const auto [least, most] = std::ranges::minmax(values);
  return -least > most ? least : most;
}

void round_to(Line line, BlockFormat format, std::span<const float> values, std::uint8_t* integers) {
  const float steps = reciprocal(line.scale);
  const float offset = static_cast<float>(format.zero()) + 0.5F;
  const auto highest = static_cast<float>((1 << format.bits) - 1);
  for (std::size_t i = 0; i < values.size(); ++i) {
    // In this order a NaN becomes 0.
    integers[i] =
        static_cast<std::uint8_t>(std::min(highest, std::max(0.0F, (values[i] - line.minimum) * steps + offset)));
  }
}

// Reaches the extremes. Without a minimum there is one more step below zero than above it, so the scale's sign puts
// the largest value there. Eight bits leave that step unused, since some instructions cannot negate it.
Line spanning_line(BlockFormat format, std::span<const float> values) {
  if (format.bits == 8) return {std::abs(farthest_from_zero(values)) / INT8_MAX, 0};
  if (!format.has_minimum) return {farthest_from_zero(values) / static_cast<float>(-format.zero()), 0};
  auto [least, most] = std::ranges::minmax(values);
  if (format.has_group_scales()) least = std::min(least, 0.0F);  // the groups' minima share their sign
  return {(most - least) / static_cast<float>((1 << format.bits) - 1), least};
}

// The line of least squares through the integers that `line` gives.
Line refitted(Line line, BlockFormat format, std::span<const float> values) {
  std::array<std::uint8_t, 32> integers{};
  round_to(line, format, values, integers.data());
  int steps = 0;
  int squares = 0;
  float total = 0;
  float products = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const int step = integers[i] - format.zero();
    steps += step;
    squares += step * step;
    total += values[i];
    products += static_cast<float>(step) * values[i];
  }
  if (!format.has_minimum) return {products * reciprocal(static_cast<float>(squares)), 0};
  const auto count = static_cast<float>(values.size());
  const auto sum = static_cast<float>(steps);
  const float scale = (count * products - sum * total) * reciprocal(count * static_cast<float>(squares) - sum * sum);
  const float minimum = (total - scale * sum) / count;
  return scale > 0 && minimum <= 0 ? Line{scale, minimum} : line;
}

// Stores the numbers of the groups as small multiples of one f16, which is returned.
Half share_scale(std::span<const float> numbers, int farthest, std::int8_t* multiples) {
  const Half shared = Half::nearest(farthest_from_zero(numbers) / static_cast<float>(farthest));
  const float steps = reciprocal(static_cast<float>(shared));
  const auto bound = static_cast<float>(farthest);
  for (const float number : numbers) {
    *multiples++ = static_cast<std::int8_t>(std::lround(std::fmax(std::fmin(number * steps, bound), -bound)));
  }
  return shared;
}

void fit_block(BlockFormat format, std::span<const float> values, Block& block) {
  const int groups = format.length / format.group;
  const auto values_of = [&](std::size_t group) { return values.subspan(group * format.group, format.group); };
  std::array<float, 16> scales{};
  std::array<float, 16> minima{};
  for (int group = 0; group < groups; ++group) {
    Line line = spanning_line(format, values_of(group));
    if (format.has_group_scales()) line = refitted(line, format, values_of(group));
    scales[group] = line.scale;
    minima[group] = line.minimum;
  }
  const int farthest = groups == 1 ? 1 : (format.has_minimum ? 63 : INT8_MAX);
  block.scale = share_scale(std::span(scales).first(groups), farthest, block.group_scales.data());
  block.minimum = share_scale(std::span(minima).first(groups), farthest, block.group_minima.data());
  for (int group = 0, first = 0; group < groups; ++group, first += format.group) {
    const Line stored{static_cast<float>(block.scale) * static_cast<float>(block.group_scales[group]),
                      static_cast<float>(block.minimum) * static_cast<float>(block.group_minima[group])};
    round_to(stored, format, values_of(group), &block.integers[first]);
  }
}

}  // namespace

void quantize_blocks(DataType type, std::span<const float> values, void* bytes) {
  const BlockFormat format = block_format(type);
  Block block{};
  for (auto* to = static_cast<std::byte*>(bytes); !values.empty(); to += format.bytes) {
    fit_block(format, values.first(format.length), block);
    write_block(type, block, to);
    values = values.subspan(format.length);
  }
}

}  // namespace ridge
