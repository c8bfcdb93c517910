#pragma once

#include "kernels/core/kernel.h"

namespace ridge {

// What a kernel cannot avoid doing, for a roofline. Unlike a problem's nominal work, it leaves out the taps in padding,
// the input that a stride skips, and the multiplications that the kernel's algorithm saves.
struct Work {
  Index operations;  // two for a multiply-add, one for a pooling's tap, and otherwise one for each output
  Index tensor_bytes;
  Index weight_bytes;
};

Work executed_work(const Problem& problem, const KernelTraits& traits);
// For a run of a language model at these positions. Its key-value cache counts among the weights.
Work executed_work(const Problem& problem, const KernelTraits& traits, Range positions);

}  // namespace ridge
