#pragma once

#include "kernels/providers/reference/context.h"

// The operators that only move values.
namespace ridge::reference {

void compute(const DepthToSpace& spread, const Context& context, const Binding& buffers);
void compute(const Shuffle& shuffle, const Context& context, const Binding& buffers);
void compute(const Concat& concat, const Context& context, const Binding& buffers);
void compute(const Slice& slice, const Context& context, const Binding& buffers);
void compute(const Gather& choice, const Context& context, const Binding& buffers);
void compute(const Pad& pad, const Context& context, const Binding& buffers);
void compute(const Transpose& transpose, const Context& context, const Binding& buffers);
void compute(const Reshape& reshape, const Context& context, const Binding& buffers);
void compute(const Convert& change, const Context& context, const Binding& buffers);

// Copies a tensor between any two layouts, and zeroes the padding of a blocked target.
void convert(const Shape& shape, Index element_bytes, Layout from, const Buffer& source, Layout to,
             const Buffer& target);

}  // namespace ridge::reference
