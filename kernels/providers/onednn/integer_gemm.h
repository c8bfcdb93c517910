#pragma once

#include "kernels/core/kernel.h"

namespace ridge::onednn {

// The most bits that a weight may have without oneDNN saturating its intermediate results.
int weight_bits();

// A Conv or a Gemm in int8. Weights with more bits than that are requantised, and the kernel's remark says so.
KernelPtr prepare_integer_gemm(const Request& request);

}  // namespace ridge::onednn
