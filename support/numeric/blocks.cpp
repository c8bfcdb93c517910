#include "support/numeric/blocks.h"

#include <algorithm>
#include <cstring>

namespace ridge {
namespace {

// `count` neighbouring bytes of a stored block, each with `width` bits from `shift` on that belong to one number.
struct BitField {
  int offset;
  int count;
  int shift;
  int width;

  unsigned mask() const { return (1U << width) - 1; }
};

constexpr std::uint16_t kSignBit = 0x8000;
constexpr std::uint64_t kLowBitOfEachByte = 0x0101010101010101;

// The two directions of one description, `layout`. `place` is the lowest bit that a field has in its number.
struct BlockReader {
  const std::uint8_t* __restrict bytes;

  void half(Half& number, int offset, std::uint16_t flipped = 0) const {
    std::memcpy(&number, bytes + offset, sizeof(Half));
    number.bits ^= flipped;
  }
  template <class Byte>
  void bits(Byte* __restrict numbers, BitField field, int place = 0, unsigned flipped = 0) const {
    for (int i = 0; i < field.count; ++i) {
      const unsigned own = ((bytes[field.offset + i] ^ flipped) >> field.shift & field.mask()) << place;
      numbers[i] = static_cast<Byte>(place == 0 ? own : own | numbers[i]);
    }
  }
  // The fifth bits of 32 numbers, in one word.
  void fifth_bits(std::uint8_t* numbers, int offset) const {
    for (int i = 0; i < 4; ++i, numbers += 8) {
      const std::uint64_t one_in_each = bytes[offset + i] * kLowBitOfEachByte & 0x8040201008040201;
      std::uint64_t eight = 0;
      std::memcpy(&eight, numbers, sizeof(eight));
      eight |= (one_in_each + 0x7f * kLowBitOfEachByte) >> 3 & kLowBitOfEachByte << 4;
      std::memcpy(numbers, &eight, sizeof(eight));
    }
  }
};

struct BlockWriter {
  std::uint8_t* __restrict bytes;  // zeroed

  void half(Half number, int offset, std::uint16_t flipped = 0) const {
    number.bits ^= flipped;
    std::memcpy(bytes + offset, &number, sizeof(Half));
  }
  template <class Byte>
  void bits(const Byte* __restrict numbers, BitField field, int place = 0, unsigned flipped = 0) const {
    for (int i = 0; i < field.count; ++i) {
      bytes[field.offset + i] |=
          (static_cast<std::uint8_t>(numbers[i]) >> place & field.mask()) << field.shift ^ flipped;
    }
  }
  void fifth_bits(const std::uint8_t* numbers, int offset) const {
    for (int i = 0; i < 32; ++i) bytes[offset + i / 8] |= (numbers[i] >> 4 & 1) << i % 8;
  }
};

// `count` bytes hold twice as many numbers: the first half in their low bits.
template <class Coder, class Byte>
void nibbles(const Coder& coder, Byte* numbers, int offset, int count) {
  coder.bits(numbers, {offset, count, 0, 4});
  coder.bits(numbers + count, {offset, count, 4, 4});
}

template <class Coder, class AnyBlock>
void short_block(const Coder& coder, AnyBlock& block, BlockFormat format) {
  coder.half(block.scale, 0);
  if (format.has_minimum) coder.half(block.minimum, 2);
  if (format.bits == 8) return coder.bits(block.integers.data(), {2, 32, 0, 8}, 0, 0x80);
  nibbles(coder, block.integers.data(), format.bytes - 16, 16);
  if (format.bits == 5) coder.fifth_bits(block.integers.data(), format.bytes - 20);
}

// q4_k and q5_k. Their eight scales and eight minima have six bits each, and the minimum is stored negated.
template <class Coder, class AnyBlock>
void long_block(const Coder& coder, AnyBlock& block, BlockFormat format) {
  coder.half(block.scale, 0);
  coder.half(block.minimum, 2, kSignBit);
  for (int side = 0; side < 2; ++side) {
    auto* numbers = (side == 0 ? block.group_scales : block.group_minima).data();
    coder.bits(numbers, {4 + 4 * side, 4, 0, 6});
    coder.bits(numbers + 4, {12, 4, 4 * side, 4});
    coder.bits(numbers + 4, {4 + 4 * side, 4, 6, 2}, 4);
  }
  for (int i = 0; i < 4; ++i) nibbles(coder, &block.integers[64 * i], format.bytes - 128 + 32 * i, 32);
  for (int i = 0; format.bits == 5 && i < 8; ++i) coder.bits(&block.integers[32 * i], {16, 32, i, 1}, 4);
}

template <class Coder, class AnyBlock>
void six_bit_block(const Coder& coder, AnyBlock& block) {
  for (int i = 0; i < 2; ++i) nibbles(coder, &block.integers[128 * i], 64 * i, 64);
  for (int i = 0; i < 8; ++i) coder.bits(&block.integers[32 * i], {128 + i / 4 * 32, 32, i % 4 * 2, 2}, 4);
  coder.bits(block.group_scales.data(), {192, 16, 0, 8});
  coder.half(block.scale, 208);
}

template <class Coder, class AnyBlock>
void layout(const Coder& coder, AnyBlock& block, BlockFormat format) {
  if (!format.has_group_scales()) return short_block(coder, block, format);
  format.has_minimum ? long_block(coder, block, format) : six_bit_block(coder, block);
}

}  // namespace

void read_block(DataType type, const void* bytes, Block& block) {
  block.group_scales[0] = block.group_minima[0] = 1;
  layout(BlockReader{static_cast<const std::uint8_t*>(bytes)}, block, block_format(type));
}

void write_block(DataType type, const Block& block, void* bytes) {
  std::memset(bytes, 0, block_format(type).bytes);
  layout(BlockWriter{static_cast<std::uint8_t*>(bytes)}, block, block_format(type));
}

void dequantize_blocks(DataType type, const void* bytes, std::span<float> values) {
  const BlockFormat format = block_format(type);
  Block block{};
  for (const auto* from = static_cast<const std::byte*>(bytes); !values.empty(); from += format.bytes) {
    read_block(type, from, block);
    for (int first = 0, group = 0; first < format.length; first += format.group, ++group) {
      const float scale = static_cast<float>(block.scale) * static_cast<float>(block.group_scales[group]);
      const float minimum = static_cast<float>(block.minimum) * static_cast<float>(block.group_minima[group]);
      for (int i = first; i < first + format.group; ++i) {
        values[i] = scale * static_cast<float>(block.integers[i] - format.zero()) + minimum;
      }
    }
    values = values.subspan(format.length);
  }
}

}  // namespace ridge
