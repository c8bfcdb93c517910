#pragma once

#include "kernels/core/kernel.h"
#include "kernels/runtime/device.h"

namespace ridge {

// A kernel that copies a dense tensor from the host to the device, or back, through the device's queue.
KernelPtr make_transfer(const Problem& problem, Layout layout, Device& device, bool upload);

}  // namespace ridge
