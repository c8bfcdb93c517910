#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kernels/core/provider.h"
#include "support/system/memory.h"

namespace ridge {

using SlotId = std::size_t;

// A tensor's place in memory: in an arena, inside another slot, or in a constant's own memory.
struct Slot {
  Shape shape;
  Layout layout = Layout::channels_first;
  Encoding encoding;
  bool on_device = false;
  std::optional<SlotId> parent;
  Index offset = 0;        // in bytes, from the start of the parent, or else of its arena
  Index pixel_stride = 0;  // see Buffer
  AlignedMemory constant;

  Index bytes() const { return stored_elements(shape, layout) * encoding.bytes(); }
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
  SlotId output;
  std::optional<SlotId> scratch;
  bool tuned = false;              // a tuning record chose its kernel
  std::vector<std::string> fused;  // the model's other layers that are fused into it
  Recipe recipe;                   // only in a plan that is exported
};

struct PlanPort {
  std::string name;
  SlotId slot;  // channels-first, on the host, and f32 unless the rules say otherwise
};

// How a plan that is to be compiled differs from one that Ridge runs itself.
struct PlanRules {
  Index alignment = kCacheLine;    // of the slots in an arena
  bool overwrites_inputs = false;  // whether a run may overwrite the inputs
  bool exported = false;           // steps keep their recipes, and tuning records choose no other provider
  // The ports, by position, that keep the network's own encoding (int8 or f16), with no cast from or to f32.
  std::set<std::size_t> encoded_inputs;
  std::set<std::size_t> encoded_outputs;
};

// A sequence of prepared kernels. Their tensors are slots in a host arena, and in a device arena if there is a device.
// Only a plan can run.
struct Plan {
  std::unique_ptr<Runtime> runtime;
  PlanRules rules;
  std::vector<Slot> slots;
  std::vector<Step> steps;
  std::vector<PlanPort> inputs;
  std::vector<PlanPort> outputs;
  Index host_arena_bytes = 0;
  Index device_arena_bytes = 0;

  Index arena_bytes() const { return host_arena_bytes + device_arena_bytes; }
  // A device limits the size of a buffer, so its arena is cut into banks of this size, which no slot straddles.
  Index bank_bytes() const { return runtime->device->info().max_buffer_bytes / kCacheLine * kCacheLine; }
  // The slot that owns this one's memory, and how many bytes into it this one starts.
  SlotId root(SlotId slot) const;
  Index offset_in_root(SlotId slot) const;
};

// One line for each step.
std::string plan_text(const Plan& plan);

}  // namespace ridge
