#pragma once

#include <fp16/fp16.h>

#include <bit>
#include <cmath>
#include <cstdint>

namespace ridge {

static_assert(std::endian::native == std::endian::little, "files are decoded in the host's byte order");

// An IEEE 754 binary16 number, as files store it.
struct Half {
  std::uint16_t bits;

  // Rounds to nearest with ties to even, and what is too large becomes infinite.
  static Half nearest(float value) { return {fp16_ieee_from_fp32_value(value)}; }

  explicit operator float() const { return fp16_ieee_to_fp32_value(bits); }
};

// The upper half of an f32.
struct BFloat16 {
  std::uint16_t bits;

  // Rounds to nearest with ties to even.
  static BFloat16 nearest(float value) {
    constexpr std::uint32_t kQuietBit = 0x40;
    const auto whole = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t upper = whole >> 16;
    return {static_cast<std::uint16_t>(std::isnan(value) ? upper | kQuietBit : (whole + 0x7fff + (upper & 1)) >> 16)};
  }

  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
};

}  // namespace ridge
