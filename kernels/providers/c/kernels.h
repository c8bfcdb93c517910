#pragma once

#include "kernels/providers/c/call.h"

// One entry point for each kind of operator. Those that also take int8 do so only in integer arithmetic.
namespace ridge::c {

// gemm.cpp
KernelPtr prepare_gemm(const Request& request);  // Conv and Gemm
KernelPtr prepare(const MatMul& matmul, const Request& request);

// windows.cpp
StructValue window_of(const Window& window, const Shape& input, const Shape& output, Index in_step, Index out_step);
KernelPtr prepare(const Pool& pool, const Request& request);
KernelPtr prepare(const Lrn& lrn, const Request& request);
KernelPtr prepare(const Resize& resize, const Request& request);

// nests.cpp
KernelPtr prepare(const Activation& activation, const Request& request);
KernelPtr prepare(const Unary& unary, const Request& request);
KernelPtr prepare(const Binary& binary, const Request& request);
KernelPtr prepare_movement(const Request& request);  // in f32, or from int8 to int8
KernelPtr prepare_reencoding(const Request& request);
KernelPtr prepare_lookup(const Request& request);  // an Activation or a Unary from int8 to int8
// Adds a call for an epilogue's activation, unless it is a clamp, which kernels do themselves.
Calls with_activation(Calls calls, const Problem& problem, Layout layout, const Buffer& output);

// lines.cpp
KernelPtr prepare(const Softmax& softmax, const Request& request);
KernelPtr prepare(const Reduce& reduce, const Request& request);
KernelPtr prepare(const Normalize& normalize, const Request& request);

}  // namespace ridge::c
