#include "kernels/providers/simd/provider.h"

#include <fmt/core.h>
#include <hwy/highway.h>

#include "kernels/providers/simd/dispatch.h"
#include "kernels/providers/simd/elementwise/post_ops.h"
#include "kernels/providers/simd/peaks.h"
#include "kernels/runtime/runtime.h"
#include "support/version.h"

namespace ridge::simd {
namespace {

std::vector<Variant> list_variants(const Problem& problem, const Runtime& runtime) {
  if (uses_gemm(problem)) return conv_variants(problem, runtime.threads.count(), runtime.optimisations);
  return std::holds_alternative<Conv>(problem.op) ? depthwise_variants(problem) : std::vector<Variant>();
}

}  // namespace

Provider provider() {
  return {.name = "simd",
          .version = fmt::format("{} (Highway {}.{}.{}, {})", build_info().version, HWY_MAJOR, HWY_MINOR, HWY_PATCH,
                                 instruction_set()),
          .factory = prepare_any,
          .precisions = all_precisions(),
          .algorithms = conv_algorithms(),
          .list_variants = list_variants,
          .fallback = "reference",
          .step_tolerance = 0,
          .has_integers = true,
          .fuses = ExtraPostOps::can_fuse};
}

}  // namespace ridge::simd
