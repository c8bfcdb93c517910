#pragma once

#include "kernels/core/provider.h"

namespace ridge::eigen {

// Eigen's GEMM and array expressions, on channels-last images and Ridge's threads.
Provider provider();

}  // namespace ridge::eigen
