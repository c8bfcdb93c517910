#pragma once

#include "graphs/ir/builder.h"

namespace ridge {

// A GroupNorm whose scale and shift each have a value for every channel, or one for all.
ValueId affine_group_norm(Builder& builder, ValueId x, const GroupNorm& norm, const Constant& scale,
                          const Constant& shift);

}  // namespace ridge
