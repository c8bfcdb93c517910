#pragma once

#include "kernels/core/provider.h"

namespace ridge {

// The provider, then its chain of fallbacks. The last is reference.
std::vector<const Provider*> with_fallbacks(const Provider& provider);

// The providers to try, in order, for a layout conversion in a plan of `provider`. `tuned_providers` are those that
// tuning records have brought into the plan. They come before the fallbacks, since each converts its own layout
// quickly.
std::vector<const Provider*> conversion_providers(const Provider& provider,
                                                  const std::vector<const Provider*>& tuned_providers);

}  // namespace ridge
