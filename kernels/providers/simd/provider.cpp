#include "kernels/providers/simd/provider.h"

#include <fmt/core.h>
#include <hwy/highway.h>

#include "kernels/providers/simd/dispatch.h"
#include "kernels/providers/simd/elementwise/post_ops.h"
#include "kernels/providers/simd/peaks.h"
#include "kernels/providers/simd/quantized/words.h"
#include "kernels/runtime/runtime.h"
#include "support/version.h"

namespace ridge::simd {
namespace {

std::vector<Variant> list_variants(const Problem& problem, const Runtime& runtime) {
  if (!uses_gemm(problem)) return {};
  return conv_variants(problem, runtime.threads.count(), runtime.optimisations);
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
          .widens_f16 = quickest_halves() != WordFormat::f16_arithmetic,
          .fuses = ExtraPostOps::can_fuse};
}

}  // namespace ridge::simd
