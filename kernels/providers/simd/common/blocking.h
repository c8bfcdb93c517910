#pragma once

#include "support/system/memory.h"

namespace ridge::simd {

// The size of the L2 cache in floats, which is all that the loop nests know of the CPU.
Index l2_floats();

// The size of a loop nest's cache blocks, relative to its heuristic's choice. Only the tuner asks for other than
// `usual`.
enum class BlockSize { usual, half, twice };

inline Index scaled(Index usual, BlockSize size) {
  return size == BlockSize::usual ? usual : (size == BlockSize::half ? usual / 2 : usual * 2);
}

}  // namespace ridge::simd
