#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "kernels/core/provider.h"

namespace ridge {

using SlotId = std::size_t;
struct Slot;
struct Step;

struct PlanPort {
  std::string name;
  SlotId slot;  // channels-first, on the host, and f32 or integral unless the rules say otherwise
};

// How a plan that is to be compiled differs from one that Ridge runs itself.
struct PlanRules {
  Index alignment = 64;            // of the slots in an arena: a cache line
  bool overwrites_inputs = false;  // whether a run may overwrite the inputs
  bool exported = false;           // steps keep their recipes, and tuning records choose no other provider
  // The ports, by position, that keep the network's own encoding (int8 or f16), with no cast from or to f32.
  std::set<std::size_t> encoded_inputs;
  std::set<std::size_t> encoded_outputs;
};

// A sequence of prepared kernels. Their tensors are slots in a host arena, and in a device arena if there is a device.
// Only a plan can run.
struct Plan {
  Plan(std::unique_ptr<Runtime> own_runtime, PlanRules own_rules);
  Plan(Plan&& other) noexcept;
  Plan& operator=(Plan&& other) noexcept;
  ~Plan();

  std::unique_ptr<Runtime> runtime;
  PlanRules rules;
  std::vector<Slot> slots;
  std::vector<Step> steps;
  std::vector<PlanPort> inputs;
  std::vector<PlanPort> outputs;
  Index host_arena_bytes = 0;
  Index device_arena_bytes = 0;

  Index arena_bytes() const { return host_arena_bytes + device_arena_bytes; }
  // The memory that kernels keep from run to run, which is in neither arena.
  Index state_bytes() const;
  // A device limits the size of a buffer, so its arena is cut into banks of this size, which no slot straddles.
  Index bank_bytes() const;
  // The slot that owns this one's memory, and how many bytes into it this one starts.
  SlotId root(SlotId slot) const;
  Index offset_in_root(SlotId slot) const;
};

}  // namespace ridge
