#pragma once

#include "kernels/core/f32_fallback.h"

namespace ridge::reference {

// Prepares a problem with f16, bf16 or int8 tensors, on top of the f32 kernels from `f32_factory`.
KernelPtr prepare_encoded(const Request& request, const Factory& f32_factory);

// Rounds to f16 or bf16, with ties to even and infinity past the largest value. Any other type leaves it as it is.
float nearest_in(DataType type, float value);

}  // namespace ridge::reference
