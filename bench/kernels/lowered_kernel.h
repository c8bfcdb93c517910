#pragma once

#include "kernels/core/provider.h"

namespace ridge {

// The provider as a network sees it. Where it has no kernel for a Deconv or a composite operator, this gives one that
// runs the steps to which lowering turns that layer, as long as they are all the provider's own. Like any other kernel
// it has its tensors in the layouts and the memory that it prefers, so no conversion at its ends is among those steps.
// The result refers to `provider`.
Provider with_lowered_kernels(const Provider& provider);

}  // namespace ridge
