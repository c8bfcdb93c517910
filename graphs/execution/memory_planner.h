#pragma once

#include "graphs/execution/plan.h"

namespace ridge {

// Gives every slot its place, in three stages:
//   1. The inputs of a concatenation are written straight into it, and its step is dropped, where the kernels allow.
// 2. A kernel that can work in place takes over an input that nothing reads later.
//   3. The slots that still own memory are packed into an arena, sharing it where their lifetimes do not meet.
// Inputs are never overwritten, unless PlanRules allows it, so a plan can run repeatedly.
void plan_memory(Plan& plan);

// For each step, how many bytes of the arenas hold live tensors while it runs.
std::vector<Index> bytes_in_use(const Plan& plan);

}  // namespace ridge
