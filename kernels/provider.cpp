#include "kernels/provider.h"

#include <algorithm>

#include "kernels/acl/provider.h"
#include "kernels/c/provider.h"
#include "kernels/clblast/provider.h"
#include "kernels/eigen/provider.h"
#include "kernels/onednn/provider.h"
#include "kernels/opencl/provider.h"
#include "kernels/reference/provider.h"
#include "kernels/simd/provider.h"
#include "kernels/xnnpack/provider.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

std::deque<Provider>& table() {
  static std::deque<Provider> rows = {
      reference::provider(), simd::provider(),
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
#ifdef RIDGE_HAS_OPENCL
      opencl::provider(),
#else
      {"opencl"},
#endif
#ifdef RIDGE_HAS_CLBLAST
      clblast::provider(),
#else
      {"clblast"},
#endif
#ifdef RIDGE_HAS_ACL
      acl::provider(),
#else
      {"acl"},
#endif
      c::provider(),
  };
  return rows;
}

}  // namespace

std::vector<Variant> Provider::variants(const Problem& problem, const Runtime& runtime) const {
  std::vector<Variant> all = list_variants ? list_variants(problem, runtime) : std::vector<Variant>();
  if (all.empty()) all.push_back({"", static_cast<double>(problem.operations()) / 2});
  return all;
}

void Provider::require(Precision precision) const {
  if (!available()) fail<Unsupported>("{} is not in this build of Ridge", name);
  if (std::ranges::count(precisions, precision) == 0) {
    fail<Unsupported>("Ridge has no {} kernels from {}", precision_name(precision), name);
  }
}

void Provider::require_algorithm(const std::string& algorithm) const {
  if (algorithm.empty() || std::ranges::count(algorithms, algorithm) > 0) return;
  fail<Unsupported>("{} has no algorithm '{}'", name, algorithm);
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

std::vector<const Provider*> with_fallbacks(const Provider& provider) {
  std::vector chain = {&provider};
  while (!chain.back()->fallback.empty()) chain.push_back(&find_provider(chain.back()->fallback));
  return chain;
}

}  // namespace ridge
