#pragma once

#include "kernels/core/f32_fallback.h"

namespace ridge::reference {

// A problem with tensors that are not f32, by way of the f32 kernels of `wide`.
KernelPtr prepare_encoded(const Request& request, const Factory& wide);

}  // namespace ridge::reference
