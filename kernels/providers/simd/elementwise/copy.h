#pragma once

#include "kernels/providers/simd/elementwise/loop_nest.h"

namespace ridge::simd {

// Copies the plane's first source to its target, with vectors wherever the strides allow.
void copy_plane(const Plane& plane);

}  // namespace ridge::simd
