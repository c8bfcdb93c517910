#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "support/numeric/data_type.h"
#include "support/numeric/elements.h"

// The block-quantised types, as GGUF files store them. Each value is a small integer, and a block shares its scales:
//
//   value = scale * group_scales[group] * (integer - zero) + minimum * group_minima[group]
namespace ridge {

struct BlockFormat {
  int bits;    // of an integer
  int length;  // of a block
  int group;   // how many neighbours share a group's scale
  int bytes;
  bool has_minimum;

  constexpr int zero() const { return has_minimum ? 0 : 1 << (bits - 1); }
  // Otherwise a block is one group, whose scale and minimum are 1.
  constexpr bool has_group_scales() const { return length > group; }
};

constexpr BlockFormat block_format(DataType type) {
  switch (type) {
    case DataType::q4_0: return {4, 32, 32, 18, false};
    case DataType::q4_1: return {4, 32, 32, 20, true};
    case DataType::q5_0: return {5, 32, 32, 22, false};
    case DataType::q5_1: return {5, 32, 32, 24, true};
    case DataType::q4_k: return {4, 256, 32, 144, true};
    case DataType::q5_k: return {5, 256, 32, 176, true};
    case DataType::q6_k: return {6, 256, 16, 210, false};
    default: return {8, 32, 32, 34, false};
  }
}

inline constexpr int kLongestBlock = 256;

// One block of any of those types, with every field in bytes of its own.
struct Block {
  Half scale;
  Half minimum;
  std::array<std::int8_t, 16> group_scales;
  std::array<std::int8_t, 16> group_minima;
  std::array<std::uint8_t, kLongestBlock> integers;
};

void read_block(DataType type, const void* bytes, Block& block);
void write_block(DataType type, const Block& block, void* bytes);

// These take whole blocks.
void dequantize_blocks(DataType type, const void* bytes, std::span<float> values);
void quantize_blocks(DataType type, std::span<const float> values, void* bytes);

}  // namespace ridge
