#pragma once

#include "support/system/memory.h"

namespace ridge::simd {

// All that the loop nests know of the CPU.
Index l2_floats();

// How much a loop nest takes at a time, beside what its rule gives. Only the tuner asks for another than `usual`.
enum class BlockSize { usual, half, twice };

inline Index scaled(Index usual, BlockSize size) {
  return size == BlockSize::usual ? usual : (size == BlockSize::half ? usual / 2 : usual * 2);
}

}  // namespace ridge::simd
