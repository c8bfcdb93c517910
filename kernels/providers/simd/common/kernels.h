#pragma once

#include "kernels/core/kernel.h"

// One entry point for each operator. Each throws Unsupported for what it cannot do.
namespace ridge::simd {

KernelPtr prepare_movement(const Request& request);

KernelPtr prepare(const Pool& pool, const Request& request);
KernelPtr prepare(const Activation& activation, const Request& request);
KernelPtr prepare(const Unary& unary, const Request& request);
KernelPtr prepare(const MatMul& matmul, const Request& request);
KernelPtr prepare(const Reduce& reduce, const Request& request);
KernelPtr prepare(const Normalize& normalize, const Request& request);
KernelPtr prepare(const Binary& binary, const Request& request);
KernelPtr prepare(const Lrn& lrn, const Request& request);
KernelPtr prepare(const Softmax& softmax, const Request& request);
KernelPtr prepare(const Shuffle& shuffle, const Request& request);
KernelPtr prepare(const Resize& resize, const Request& request);

}  // namespace ridge::simd
