#pragma once

#include "kernels/providers/reference/context.h"

// The operators that depend on the positions of a run's tokens.
namespace ridge::reference {

// Asks for its cache and its scratch memory.
void reserve_memory(const CachedAttention& attention, const Problem& problem, KernelTraits& traits);

void compute(const CachedAttention& attention, const Context& context, const Binding& buffers);
void compute(const LastToken& last, const Context& context, const Binding& buffers);

}  // namespace ridge::reference
