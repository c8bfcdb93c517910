#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "support/numeric/tensor.h"

// Exact multiplication of bytes on x86 without dot-product instructions, for layers whose weights are mostly small.
//
// An octet is two quads. vpmaddubsw multiplies each quad and adds neighbouring products, the two results are added in
// 16 bits, and only then widened. So each int16 holds four products of an input, which is at most 255, and a weight. It
// cannot overflow if the positive ones of those four weights add up to no more than 128, and likewise the negative.
// Where they do not, they are cut down until they do, and what was cut off is multiplied in extra steps.
namespace ridge::simd {

inline constexpr Index kOctet = 8;

// The extra steps of one panel.
struct ExtraOctets {
  std::vector<Index> offsets;        // of each step's input, from a row's origin
  std::vector<std::int8_t> weights;  // a row of the panel for each
};

// Packs a panel whose `weights` are [step, column, octet], and whose steps read their inputs at `offsets`. It writes
// what is safe to `packed`, as [step, quad, column, byte], and returns the rest. `weights` are used up.
ExtraOctets split_octets(std::span<std::int16_t> weights, std::span<const Index> offsets, std::int8_t* packed);

// How many extra steps a panel may have and still be quicker than in pairs. It is negative if it never is.
Index spare_octets(Index segments, Index segment_depth);

}  // namespace ridge::simd
