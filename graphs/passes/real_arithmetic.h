#pragma once

#include "graphs/ir/graph.h"
#include "graphs/passes/decompose.h"

namespace ridge {

// An f32 holds every integer up to this one.
inline constexpr std::uint64_t kMaxExactInteger = 1 << 24;

// Whether a graph has an integer or boolean tensor, other than constant indices, or a Cast or a Modulo.
bool needs_real_arithmetic(const Graph& graph);

// For a format or a backend that has only real numbers. Every integer or boolean tensor becomes f32, ports too, and
// arithmetic takes the place of Cast, Compare, Where, Modulo and a TopK of one. That is exact for integers up to 2^24.
// Integers of at most 16 bits wrap around, a Cast to f16 or bf16 no longer rounds, and int8 values stay int8.
// Throws Unsupported, with the layer, for a larger integer constant and for what arithmetic cannot express, such as a
// test for NaN, or a Gather whose indices are computed. The graph has no epilogues.
//
// An input stays an integer if it is only reshaped and cast into the indices of Gathers that `looks_up` selects, as
// token numbers are.
Graph in_real_arithmetic(const Graph& graph, const NodeFilter& looks_up = {});

}  // namespace ridge
