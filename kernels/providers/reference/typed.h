#pragma once

#include "kernels/providers/reference/context.h"

// The operators that calculate on integers and booleans, or on tensors of several types.
namespace ridge::reference {

void compute(const Modulo& modulo, const Context& context, const Binding& buffers);
void compute(const Compare& compare, const Context& context, const Binding& buffers);
void compute(const Where& where, const Context& context, const Binding& buffers);
void compute(const Cast& cast, const Context& context, const Binding& buffers);
void compute(const TopK& top, const Context& context, const Binding& buffers);
void compute(const Scatter& scatter, const Context& context, const Binding& buffers);

void compute_on_integers(const Unary& unary, const Context& context, const Binding& buffers);
void compute_on_integers(const Binary& binary, const Context& context, const Binding& buffers);
void compute_on_integers(const Reduce& reduce, const Context& context, const Binding& buffers);

}  // namespace ridge::reference
