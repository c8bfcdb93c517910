#pragma once

#include "kernels/core/f32_fallback.h"

namespace ridge::reference {

// Runs a composite operator in f32 as its decomposition, with a kernel from `factory` for each part.
KernelPtr prepare_composite(const Request& request, const Factory& factory);

}  // namespace ridge::reference
