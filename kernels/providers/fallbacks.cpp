#include "kernels/providers/fallbacks.h"

#include "kernels/providers/registry.h"

namespace ridge {

std::vector<const Provider*> with_fallbacks(const Provider& provider) {
  std::vector chain = {&provider};
  while (!chain.back()->fallback.empty()) chain.push_back(&find_provider(chain.back()->fallback));
  return chain;
}

std::vector<const Provider*> conversion_providers(const Provider& provider,
                                                  const std::vector<const Provider*>& tuned_providers) {
  std::vector<const Provider*> chain = with_fallbacks(provider);
  chain.insert(chain.begin() + 1, tuned_providers.begin(), tuned_providers.end());
  return chain;
}

}  // namespace ridge
