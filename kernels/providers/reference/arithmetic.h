#pragma once

#include "kernels/providers/reference/context.h"

// The operators that calculate on real numbers.
namespace ridge::reference {

double activate(const Activation& activation, double x);
double apply(const Unary& unary, double x);

void compute(const Conv& conv, const Context& context, const Binding& buffers);
void compute(const Gemm& gemm, const Context& context, const Binding& buffers);
void compute(const Deconv& deconv, const Context& context, const Binding& buffers);
void compute(const MatMul& matmul, const Context& context, const Binding& buffers);
void compute(const Unary& unary, const Context& context, const Binding& buffers);
void compute(const Reduce& reduce, const Context& context, const Binding& buffers);
void compute(const Normalize& normalize, const Context& context, const Binding& buffers);
void compute(const Pool& pool, const Context& context, const Binding& buffers);
void compute(const Activation& activation, const Context& context, const Binding& buffers);
void compute(const Binary& binary, const Context& context, const Binding& buffers);
void compute(const Lrn& lrn, const Context& context, const Binding& buffers);
void compute(const Softmax& softmax, const Context& context, const Binding& buffers);
void compute(const Resize& resize, const Context& context, const Binding& buffers);

}  // namespace ridge::reference
