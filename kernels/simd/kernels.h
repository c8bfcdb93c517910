#pragma once

#include "kernels/kernel.h"
#include "kernels/simd/blocking.h"
#include "kernels/simd/tile.h"
#include "kernels/simd/winograd_form.h"

// One way in for each operator. Each throws Unsupported for what it cannot do.
namespace ridge::simd {

KernelPtr prepare_direct(const Request& request, TileShape tile, BlockSize size);  // Conv and Gemm
KernelPtr prepare_winograd(const Request& request, WinogradForm form, const std::string& name, BlockSize size);
KernelPtr prepare_movement(const Request& request);

KernelPtr prepare(const Pool& pool, const Request& request);
KernelPtr prepare(const Activation& activation, const Request& request);
KernelPtr prepare(const Unary& unary, const Request& request);
KernelPtr prepare(const MatMul& product, const Request& request);
KernelPtr prepare(const Reduce& reduce, const Request& request);
KernelPtr prepare(const Normalize& normalize, const Request& request);
KernelPtr prepare(const Binary& binary, const Request& request);
KernelPtr prepare(const Lrn& lrn, const Request& request);
KernelPtr prepare(const Softmax& softmax, const Request& request);
KernelPtr prepare(const Shuffle& shuffle, const Request& request);
KernelPtr prepare(const Resize& resize, const Request& request);

}  // namespace ridge::simd
