#include "kernels/providers/simd/provider.h"

#include <fmt/core.h>
#include <hwy/highway.h>

#include "kernels/providers/simd/dispatch.h"
#include "kernels/providers/simd/elementwise/post_ops.h"
#include "kernels/providers/simd/language/kernels.h"
#include "kernels/providers/simd/peaks.h"
#include "kernels/providers/simd/quantized/words.h"
#include "kernels/runtime/runtime.h"
#include "support/version.h"

namespace ridge::simd {
namespace {

// The kernels of language models are no part of compiled code, which prepare_any is.
KernelPtr prepare_kernel(const Request& request) {
  if (is_in_blocks(request.problem.precision)) return language::prepare_gemm_in_blocks(request);
  const auto prepare_operator = [&]([[maybe_unused]] const auto& op) {
    if constexpr (requires { language::prepare(op, request); }) {
      if (request.problem.precision == Precision::f32) return language::prepare(op, request);
    }
    return prepare_any(request);
  };
  return std::visit(prepare_operator, request.problem.op);
}

std::vector<Variant> list_variants(const Problem& problem, const Runtime& runtime) {
  if (!uses_gemm(problem) || is_in_blocks(problem.precision)) return {};
  return conv_variants(problem, runtime.threads.count(), runtime.optimisations);
}

}  // namespace

Provider provider() {
  return {.name = "simd",
          .version = fmt::format("{} (Highway {}.{}.{}, {})", build_info().version, HWY_MAJOR, HWY_MINOR, HWY_PATCH,
                                 instruction_set()),
          .factory = prepare_kernel,
          .precisions = all_precisions(),
          .algorithms = conv_algorithms(),
          .list_variants = list_variants,
          .fallback = "reference",
          .step_tolerance = 0,
          .has_integers = true,
          .widens_f16 = quickest_halves() != WordFormat::f16_arithmetic,
          .has_language_kernels = true,
          .fuses = ExtraPostOps::can_fuse};
}

}  // namespace ridge::simd
