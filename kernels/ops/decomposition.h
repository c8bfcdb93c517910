#pragma once

#include "kernels/ops/common/term.h"
#include "kernels/ops/ops.h"

namespace ridge {

// Writes an operator's decomposition into `composer` and returns its result, if it has one. `inputs` includes weights.
std::optional<Composer::Id> decompose(const Op& op, Composer& composer, std::span<const Composer::Id> inputs);

// The operator that Composer::add is given.
Op held_operator(const std::any& op);

}  // namespace ridge
