#pragma once

#include "kernels/kernel.h"

namespace ridge::onednn {

// Without VNNI, oneDNN sums pairs of products in 16 bits, and its manual asks for weights of 7 bits.
int weight_bits();

// A Conv or a Gemm in int8. Weights of more bits than that are rounded again, and the kernel's remark says so.
KernelPtr prepare_integer_product(const Request& request);

}  // namespace ridge::onednn
