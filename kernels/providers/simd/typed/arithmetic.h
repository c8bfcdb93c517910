#pragma once

#include <cstdint>
#include <span>

#include "kernels/ops/elementwise/binary.h"

namespace ridge::simd {

using Widened = std::span<std::int64_t>;

// x = x `kind` y, for as many values as y has. They are integers or booleans of `type`, as an IntegerChunk holds them.
void combine_integers(Binary::Kind kind, DataType type, Widened x, Widened y);

}  // namespace ridge::simd
