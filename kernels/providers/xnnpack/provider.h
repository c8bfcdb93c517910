#pragma once

#include "kernels/core/provider.h"

namespace ridge::xnnpack {

// XNNPACK through its subgraph API, one small subgraph for each problem.
Provider provider();

}  // namespace ridge::xnnpack
