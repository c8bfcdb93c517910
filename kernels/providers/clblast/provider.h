#pragma once

#include "kernels/core/provider.h"

namespace ridge::clblast {

// GEMM and convolution through CLBlast, on the opencl provider's queue and buffers.
Provider provider();

}  // namespace ridge::clblast
