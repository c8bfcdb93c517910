#pragma once

#include "kernels/core/kernel.h"

// One entry point for each operator. Each throws Unsupported for what it cannot do.
namespace ridge::simd {

KernelPtr prepare_movement(const Request& request);        // of f32
KernelPtr prepare_typed_movement(const Request& request);  // of any other type

KernelPtr prepare(const Pool& pool, const Request& request);
KernelPtr prepare(const Activation& activation, const Request& request);
KernelPtr prepare(const Unary& unary, const Request& request);
KernelPtr prepare(const MatMul& matmul, const Request& request);
KernelPtr prepare(const Attention& attention, const Request& request);
KernelPtr prepare(const Recurrent& recurrent, const Request& request);
KernelPtr prepare(const DynamicGemm& dynamic, const Request& request);
KernelPtr prepare(const DynamicConv& dynamic, const Request& request);
KernelPtr prepare(const Rotary& rotary, const Request& request);
KernelPtr prepare(const Reduce& reduce, const Request& request);
KernelPtr prepare(const LayerNorm& norm, const Request& request);
KernelPtr prepare(const GroupNorm& norm, const Request& request);
KernelPtr prepare(const Normalize& normalize, const Request& request);
KernelPtr prepare(const RmsNorm& norm, const Request& request);
KernelPtr prepare(const Binary& binary, const Request& request);
KernelPtr prepare(const Lrn& lrn, const Request& request);
KernelPtr prepare(const Softmax& softmax, const Request& request);
KernelPtr prepare(const Shuffle& shuffle, const Request& request);
KernelPtr prepare(const Resize& resize, const Request& request);

// These take f32, integers and booleans alike. Where and Gather only copy elements, and so take any type.
KernelPtr prepare(const Cast& cast, const Request& request);
KernelPtr prepare(const Compare& compare, const Request& request);
KernelPtr prepare(const Where& where, const Request& request);
KernelPtr prepare(const Modulo& modulo, const Request& request);
KernelPtr prepare(const TopK& top, const Request& request);
KernelPtr prepare(const CumSum& sum, const Request& request);
KernelPtr prepare(const Gather& gather, const Request& request);
KernelPtr prepare(const Scatter& scatter, const Request& request);

// For integers and booleans, where an operator's kernel above takes only f32.
KernelPtr prepare_integral(const Unary& unary, const Request& request);
KernelPtr prepare_integral(const Binary& binary, const Request& request);
KernelPtr prepare_integral(const Reduce& reduce, const Request& request);

}  // namespace ridge::simd
