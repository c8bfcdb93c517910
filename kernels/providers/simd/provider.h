#pragma once

#include "kernels/core/provider.h"

namespace ridge::simd {

// Ridge's own kernels, written once with Highway and compiled for each instruction set. Images are channels-last.
Provider provider();

}  // namespace ridge::simd
