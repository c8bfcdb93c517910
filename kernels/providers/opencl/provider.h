#pragma once

#include "kernels/core/provider.h"

namespace ridge::opencl {

// Ridge's own OpenCL C kernels, with a variant for CPUs and one for GPUs. Images are channels-last.
Provider provider();

}  // namespace ridge::opencl
