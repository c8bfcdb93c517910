#pragma once

#include "kernels/core/provider.h"

namespace ridge::eigen {

// Eigen's matrix product and array expressions, on channels-last images and Ridge's threads.
Provider provider();

}  // namespace ridge::eigen
