#pragma once

#include "graphs/execution/plan.h"

namespace ridge {

// Joins consecutive steps into chains (kernels/core/chain.h) wherever that should save time. The slots between the
// links become rings.
void form_chains(Plan& plan);

}  // namespace ridge
