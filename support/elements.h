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
