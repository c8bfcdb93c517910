#pragma once

#include "kernels/reference/context.h"

// The operators that calculate.
namespace ridge::reference {

double activate(const Activation& activation, double x);

void compute(const Conv& conv, const Context& context, const Binding& buffers);
void compute(const Gemm& gemm, const Context& context, const Binding& buffers);
void compute(const Pool& pool, const Context& context, const Binding& buffers);
void compute(const Activation& activation, const Context& context, const Binding& buffers);
void compute(const Binary& binary, const Context& context, const Binding& buffers);
void compute(const Lrn& lrn, const Context& context, const Binding& buffers);
void compute(const Softmax& softmax, const Context& context, const Binding& buffers);
void compute(const Resize& resize, const Context& context, const Binding& buffers);

}  // namespace ridge::reference
