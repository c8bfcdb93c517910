#pragma once

#include "kernels/core/f32_fallback.h"

namespace ridge::reference {

// Prepares a problem with f16 or int8 tensors, on top of the f32 kernels from `f32_factory`.
KernelPtr prepare_encoded(const Request& request, const Factory& f32_factory);

float nearest_half(float value);

}  // namespace ridge::reference
