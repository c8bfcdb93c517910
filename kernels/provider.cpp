#include "kernels/provider.h"

#include <algorithm>

#include "kernels/eigen/provider.h"
#include "kernels/onednn/provider.h"
#include "kernels/reference/provider.h"
#include "kernels/simd/provider.h"
#include "kernels/xnnpack/provider.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

std::deque<Provider>& table() {
  static std::deque<Provider> rows = {
      reference::provider(),
      simd::provider(),
#ifdef RIDGE_HAS_EIGEN
      eigen::provider(),
#else
      {"eigen"},
#endif
#ifdef RIDGE_HAS_XNNPACK
      xnnpack::provider(),
#else
      {"xnnpack"},
#endif
#ifdef RIDGE_HAS_ONEDNN
      onednn::provider(),
#else
      {"onednn"},
#endif
      // Reserved names, so that a script which asks for them gets rows with a reason.
      {"opencl"},
      {"clblast"},
  };
  return rows;
}

}  // namespace

void Provider::require(Precision precision) const {
  if (!available()) fail<Unsupported>("{} is not in this build of Ridge", name);
  if (std::ranges::count(precisions, precision) == 0) {
    fail<Unsupported>("Ridge has no {} kernels from {}", precision_name(precision), name);
  }
}

KernelPtr Provider::prepare(const Request& request) const {
  require(request.problem.precision);
  return factory(request);
}

const std::deque<Provider>& providers() { return table(); }

void add_provider(Provider provider) {
  if (std::ranges::count(table(), provider.name, &Provider::name) > 0) {
    fail<std::logic_error>("there is already a provider named '{}'", provider.name);
  }
  table().push_back(std::move(provider));
}

const Provider& find_provider(std::string_view name) { return find_named(table(), "provider", name); }

void decline_operator(const Problem& problem) { fail<Unsupported>("no kernel for {}", problem.text()); }

}  // namespace ridge
