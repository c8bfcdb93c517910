#pragma once

#include "kernels/core/kernel.h"

namespace ridge::onednn {

// The widest weights whose products oneDNN sums without saturating.
int weight_bits();

// A Conv or a Gemm in int8. Wider weights are rounded again, and the kernel's remark says so.
KernelPtr prepare_integer_product(const Request& request);

}  // namespace ridge::onednn
