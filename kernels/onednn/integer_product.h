#pragma once

#include "kernels/kernel.h"

namespace ridge::onednn {

// A Conv or a Gemm in int8. Weights of more than library_weight_bits() are rounded again, and the kernel's remark says
// so.
KernelPtr prepare_integer_product(const Request& request);

}  // namespace ridge::onednn
