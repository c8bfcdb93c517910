#pragma once

#include <cstdint>
#include <span>

#include "kernels/core/loops.h"

namespace ridge::simd {

// Calls body(bits) with an unsigned integer of this size, which can stand for any element that is only copied.
template <class Body>
void with_bits(Index bytes, const Body& body) {
  switch (bytes) {
    case 1: return body(std::uint8_t{});
    case 2: return body(std::uint16_t{});
    case 4: return body(std::uint32_t{});
    default: return body(std::uint64_t{});
  }
}

// Copies elements of 1, 2, 4 or 8 bytes, on the calling thread. There is at least one `inner` loop.
void copy_elements(Index bytes, Loop outer, std::span<const Loop> inner, const void* source, void* target);

}  // namespace ridge::simd
