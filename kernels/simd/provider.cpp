#include "kernels/simd/provider.h"

#include <fmt/core.h>
#include <hwy/highway.h>

#include "kernels/loops.h"
#include "kernels/simd/ceilings.h"
#include "kernels/simd/depthwise.h"
#include "kernels/simd/kernels.h"
#include "kernels/simd/narrow/kernels.h"
#include "kernels/simd/products.h"
#include "support/version.h"

namespace ridge::simd {
namespace {

KernelPtr prepare(const Conv& conv, const Request& request) {
  return conv.is_depthwise(request.problem.inputs[0]) ? prepare_depthwise(request) : prepare_product(request);
}

KernelPtr prepare(const Gemm& /*gemm*/, const Request& request) { return prepare_product(request); }

template <MovesValues Operator>
KernelPtr prepare(const Operator& /*op*/, const Request& request) {
  return prepare_movement(request);
}

template <class Other>
KernelPtr prepare(const Other& /*op*/, const Request& request) {
  decline_operator(request.problem);
}

std::vector<Variant> list_variants(const Problem& problem, const Runtime& runtime) {
  if (is_dense_product(problem)) return product_variants(problem, runtime.threads.count());
  return std::holds_alternative<Conv>(problem.op) ? depthwise_variants(problem) : std::vector<Variant>();
}

}  // namespace

// Inside the unnamed namespace, its own `prepare` would hide those of kernels.h.
static KernelPtr prepare_any(const Request& request) {
  if (request.problem.precision != Precision::f32) return narrow::prepare(request, prepare_any);
  return std::visit([&](const auto& op) { return prepare(op, request); }, request.problem.op);
}

Provider provider() {
  return {.name = "simd",
          .version = fmt::format("{} (Highway {}.{}.{}, {})", build_info().version, HWY_MAJOR, HWY_MINOR, HWY_PATCH,
                                 instruction_set()),
          .factory = prepare_any,
          .precisions = all_precisions(),
          .algorithms = product_algorithms(),
          .list_variants = list_variants,
          .fallback = "reference",
          .step_tolerance = 0};
}

}  // namespace ridge::simd
