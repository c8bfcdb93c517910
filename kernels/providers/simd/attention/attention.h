#pragma once

#include <functional>

#include "kernels/core/kernel.h"

namespace ridge::simd {

// Writes the keys and the values of some positions of one head, as rows that are `stride` floats apart.
using CacheReader = std::function<void(Index key_head, Range positions, float* keys, float* values, Index stride)>;

// Causal attention whose only input is the queries. The problem has the most queries and keys that a run may have, and
// Kernel::set_positions says which they are.
KernelPtr prepare_over_cache(const Attention& attention, const Request& request, CacheReader read_cache);

}  // namespace ridge::simd
