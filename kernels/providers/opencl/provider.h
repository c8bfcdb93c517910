#pragma once

#include "kernels/core/provider.h"

namespace ridge::opencl {

// Ridge's own OpenCL C kernels, in a form for CPUs and a form for GPUs. Images are channels-last.
Provider provider();

}  // namespace ridge::opencl
