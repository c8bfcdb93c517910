#include "kernels/providers/simd/quantized/octets.h"

#include <algorithm>
#include <cmath>

namespace ridge::simd {
namespace {

// Moves as much of one step's weights to `packed` as cannot overflow. Returns whether any is left.
bool take_safe_part(std::span<std::int16_t> weights, std::int8_t* packed) {
  constexpr Index kQuad = kOctet / 2;
  const Index columns = std::ssize(weights) / kOctet;
  int left = 0;
  for (Index column = 0; column < columns; ++column) {
    for (const Index half : {0, 2}) {
      int low = INT8_MIN;
      int high = INT8_MAX;
      for (const Index i : {half, half + 1, half + kQuad, half + kQuad + 1}) {
        std::int16_t& weight = weights[column * kOctet + i];
        const int part = std::min(std::max<int>(weight, low), high);
        low -= std::min(part, 0);
        high -= std::max(part, 0);
        packed[(i / kQuad * columns + column) * kQuad + i % kQuad] = static_cast<std::int8_t>(part);
        weight = static_cast<std::int16_t>(weight - part);
        left |= weight;
      }
    }
  }
  return left != 0;
}

}  // namespace

ExtraOctets split_octets(std::span<std::int16_t> weights, std::span<const Index> offsets, std::int8_t* packed) {
  const std::size_t row = weights.size() / offsets.size();
  ExtraOctets extra;
  for (std::size_t step = 0; step < offsets.size(); ++step) {
    std::int8_t* to = packed + step * row;
    while (take_safe_part(weights.subspan(step * row, row), to)) {
      extra.offsets.push_back(offsets[step]);
      extra.weights.resize(extra.weights.size() + row);
      to = &extra.weights[extra.weights.size() - row];
    }
  }
  return extra;
}

Index spare_octets(Index segments, Index segment_depth) {
  // Costs are in the time of a step of pairs.
  constexpr double kStep = 2.6;
  constexpr double kExtraStep = 3;
  constexpr double kShorterTiles = 3;
  const double saved =
      static_cast<double>(divide_up(segment_depth, 2)) - kStep * static_cast<double>(divide_up(segment_depth, kOctet));
  return static_cast<Index>(std::floor((static_cast<double>(segments) * saved - kShorterTiles) / kExtraStep));
}

}  // namespace ridge::simd
