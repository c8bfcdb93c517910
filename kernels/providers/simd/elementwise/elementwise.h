#pragma once

#include "kernels/providers/simd/elementwise/loop_nest.h"

// The plane's inner loop must step by one float in every tensor, though `combine` also lets a source stand still. The
// target may be one of the sources.
namespace ridge::simd {

// target = activation(first)
void activate(const Activation& activation, const Plane& plane);

// target = unary(first)
void apply_function(const Unary& unary, const Plane& plane);

// target = activation(first `kind` second)
void combine(Binary::Kind kind, const Activation& activation, const Plane& plane);

}  // namespace ridge::simd
