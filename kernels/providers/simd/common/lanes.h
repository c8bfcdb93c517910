#pragma once

#include "support/numeric/tensor.h"

namespace ridge::simd {

// The floats in a vector of the instruction set in use.
Index vector_lanes();

}  // namespace ridge::simd
