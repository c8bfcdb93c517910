#pragma once

#include "kernels/core/kernel.h"

namespace ridge::xnnpack {

// Subgraphs take only f32 tensors for f16 arithmetic, so a problem in f16 uses XNNPACK's operators themselves.
KernelPtr prepare_half(const Request& request);

}  // namespace ridge::xnnpack
