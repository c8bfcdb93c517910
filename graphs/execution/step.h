#pragma once

#include "graphs/execution/plan.h"
#include "kernels/runtime/runtime.h"
#include "support/system/memory.h"

// What a plan is made of.
namespace ridge {

// A tensor's place in memory: in an arena, inside another slot, or in a constant's own memory.
struct Slot {
  Shape shape;
  Layout layout = Layout::channels_first;
  Encoding encoding;
  Device* device = nullptr;  // whose memory it is in; null for the host's
  std::optional<SlotId> parent;
  Index offset = 0;        // in bytes, from the start of the parent, or else of its arena
  Index pixel_stride = 0;  // see Buffer
  AlignedMemory constant;
  Index ring_bytes = 0;  // between two links of a chain, the size of the rings that stand for the whole tensor

  Index bytes() const { return is_ring() ? ring_bytes : stored_elements(shape, layout) * encoding.bytes(); }
  bool is_ring() const { return ring_bytes > 0; }
  bool is_constant() const { return constant.bytes() != nullptr; }
};

struct Step {
  // The rest of the request that made the kernel, so that the compiler can prepare the same kernel again.
  struct Recipe {
    std::string algorithm;
    std::vector<Layout> arriving;
    Parameters parameters;
  };

  std::string layer;
  Problem problem;
  const Provider* provider;
  KernelPtr kernel;
  std::vector<SlotId> inputs;
  std::vector<SlotId> outputs;
  std::optional<SlotId> scratch;
  bool tuned = false;              // a tuning record chose its kernel
  std::vector<std::string> fused;  // the model's other layers that are fused into it
  Recipe recipe;                   // only in a plan that is exported
  Index chain_step = 0;            // in a chain, the most lines that it computes at a time

  SlotId output() const { return outputs[0]; }
};

// The steps that run together: each chain, and each other step by itself.
std::vector<Range> step_groups(const Plan& plan);

// One line for each step.
std::string plan_text(const Plan& plan);

}  // namespace ridge
