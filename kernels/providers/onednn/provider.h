#pragma once

#include "kernels/core/provider.h"

namespace ridge::onednn {

// oneDNN's primitives, in the layouts that it prefers, on its own OpenMP threads.
Provider provider();

}  // namespace ridge::onednn
