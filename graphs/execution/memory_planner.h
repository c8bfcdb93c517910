#pragma once

#include "graphs/execution/plan.h"

namespace ridge {

// Has the inputs of each concatenation written straight into it, and slices of channels read where they lie, wherever
// the kernels allow. Their steps are dropped.
void remove_copies(Plan& plan);

// Follows remove_copies, and gives every slot its place. A kernel that can work in place takes over an input that
// nothing reads later. The slots that still own memory are packed into an arena, sharing it where their lifetimes do
// not meet. Inputs are never overwritten, unless PlanRules allows it, so a plan can run repeatedly.
void place_slots(Plan& plan);

// For each step, how many bytes of the arenas hold live tensors while it runs.
std::vector<Index> bytes_in_use(const Plan& plan);

}  // namespace ridge
