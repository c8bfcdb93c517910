#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

namespace ridge {

static_assert(std::endian::native == std::endian::little, "files are decoded in the host's byte order");

// An IEEE 754 binary16 number, as files store it.
struct Half {
  std::uint16_t bits;

  // Halves go to the even neighbour, and what is too large becomes infinite.
  static Half nearest(float value) {
    constexpr std::uint32_t kInfinity = 255 << 23;
    constexpr std::uint32_t kOverflow = (127 + 16) << 23;
    constexpr std::uint32_t kLeastNormal = (127 - 14) << 23;
    const std::uint32_t sign = std::bit_cast<std::uint32_t>(value) >> 16 & 0x8000;
    const std::uint32_t wide = std::bit_cast<std::uint32_t>(value) & 0x7fffffff;
    std::uint32_t narrow = (wide - ((127 - 15) << 23) + 0xfff + (wide >> 13 & 1)) >> 13;
    // Added to a half, a subnormal's last place becomes that of an f32.
    if (wide < kLeastNormal) narrow = std::bit_cast<std::uint32_t>(std::bit_cast<float>(wide) + 0.5F) & 0x7ff;
    if (wide >= kOverflow) narrow = wide > kInfinity ? 0x7e00 : 0x7c00;
    return {static_cast<std::uint16_t>(sign | narrow)};
  }

  explicit operator float() const {
    const int exponent = (bits >> 10) & 31;
    const int fraction = bits & 1023;
    float magnitude = 0;
    if (exponent == 0) {
      magnitude = static_cast<float>(fraction) * 0x1p-24F;
    } else {
      const int wide_exponent = exponent == 31 ? 255 : exponent - 15 + 127;
      magnitude = std::bit_cast<float>(wide_exponent << 23 | fraction << 13);
    }
    return bits >> 15 != 0 ? -magnitude : magnitude;
  }
};

// Converts packed elements of type `Stored`, at any alignment, to floats.
template <class Stored>
void decode_elements(const void* bytes, std::span<float> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    Stored stored;
    std::memcpy(&stored, static_cast<const char*>(bytes) + i * sizeof(Stored), sizeof(Stored));
    values[i] = static_cast<float>(stored);
  }
}

// How a file stores its numbers.
struct ElementCoding {
  std::int64_t bytes;
  void (*decode)(const void* bytes, std::span<float> values);
};

template <class Stored>
inline constexpr ElementCoding kCodingOf = {sizeof(Stored), decode_elements<Stored>};

}  // namespace ridge
