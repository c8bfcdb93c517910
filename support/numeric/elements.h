#pragma once

#include <fp16/fp16.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

namespace ridge {

static_assert(std::endian::native == std::endian::little, "files are decoded in the host's byte order");

// An IEEE 754 binary16 number, as files store it.
struct Half {
  std::uint16_t bits;

  // Rounds to nearest with ties to even, and what is too large becomes infinite.
  static Half nearest(float value) { return {fp16_ieee_from_fp32_value(value)}; }

  explicit operator float() const { return fp16_ieee_to_fp32_value(bits); }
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
