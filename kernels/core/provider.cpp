#include "kernels/core/provider.h"

#include <algorithm>

#include "kernels/runtime/runtime.h"
#include "support/error.h"

namespace ridge {

Runtime::Runtime(const Provider& provider, Index thread_count, const Choices& choices)
    : device(provider.has_device() ? &provider.open_device(choices, thread_count) : nullptr),
      threads(thread_count, provider.make_thread_pool),
      algorithm(choices.algorithm),
      optimisations(choices.optimisations) {}

std::vector<Variant> Provider::variants(const Problem& problem, const Runtime& runtime) const {
  std::vector<Variant> all = list_variants ? list_variants(problem, runtime) : std::vector<Variant>();
  if (all.empty()) all.push_back({"", static_cast<double>(problem.operations()) / 2});
  return all;
}

bool Provider::has(Precision precision) const {
  return is_in_blocks(precision) ? has_language_kernels : std::ranges::count(precisions, precision) > 0;
}

void Provider::require(Precision precision) const {
  if (!available()) fail<Unsupported>("{} is not in this build of Ridge", name);
  if (!has(precision)) {
    fail<Unsupported>("Ridge has no {} kernels from {}", precision_name(precision), name);
  }
}

void Provider::require_algorithm(const std::string& algorithm) const {
  if (algorithm.empty() || std::ranges::count(algorithms, algorithm) > 0) return;
  fail<Unsupported>("{} has no algorithm '{}'", name, algorithm);
}

KernelPtr Provider::prepare(const Request& request) const {
  const Problem& problem = request.problem;
  require(problem.precision);
  if (is_in_blocks(problem.precision) && !std::holds_alternative<Gemm>(problem.op)) {
    fail<Unsupported>("only GEMM has kernels for {}", precision_name(problem.precision));
  }
  if (is_in_blocks(problem.precision) && precision_of(storage_type(problem.precision)) != problem.precision) {
    fail<Unsupported>("{} is a mix of types, and a kernel has one", precision_name(problem.precision));
  }
  if (problem.has_integral_tensors() && !has_integers) fail<Unsupported>("{} has no kernels for integers", name);
  if (!problem.has_basic_epilogue() && !(fuses && fuses(problem))) decline_operator(problem);
  return factory(request);
}

}  // namespace ridge
