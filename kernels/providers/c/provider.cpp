#include "kernels/providers/c/provider.h"

#include "kernels/core/f32_fallback.h"
#include "kernels/core/integer.h"
#include "kernels/core/loops.h"
#include "kernels/providers/c/kernels.h"
#include "support/version.h"

namespace ridge::c {
namespace {

KernelPtr prepare_operator(const Request& request) {
  return std::visit(
      [&]<class Operator>(const Operator& op) -> KernelPtr {
        if constexpr (AnyOf<Operator, Conv, Gemm>) {
          return prepare_gemm(request);
        } else if constexpr (MovesValues<Operator>) {
          return prepare_movement(request);
        } else if constexpr (requires { prepare(op, request); }) {
          return prepare(op, request);
        } else {
          decline_operator(request.problem);
        }
      },
      request.problem.op);
}

KernelPtr prepare_any(const Request& request) {
  const Problem& problem = request.problem;
  if (problem.precision == Precision::f32 || is_integer(problem, request.parameters)) return prepare_operator(request);
  const auto is_int8_or_indices = [](const Encoding& one) { return one.is_quantized() || is_integral(one.type); };
  if (std::ranges::all_of(problem.encodings, is_int8_or_indices)) {
    const auto* pool = std::get_if<Pool>(&problem.op);
    if (moves_values(problem.op) || (pool != nullptr && pool->kind == Pool::max && problem.has_one_encoding())) {
      return prepare_operator(request);
    }
    if (std::holds_alternative<Activation>(problem.op) || std::holds_alternative<Unary>(problem.op)) {
      return prepare_lookup(request);
    }
  }
  return is_reencoding(problem) ? prepare_reencoding(request)
                                : prepare_f32_fallback(request, prepare_operator, prepare_reencoding);
}

}  // namespace

Provider provider() {
  return {.name = "c",
          .version = std::string(build_info().version),
          .factory = prepare_any,
          .precisions = {Precision::f32, Precision::int8},
          .fallback = "reference",
          .step_tolerance = 0,
          .races = false};
}

}  // namespace ridge::c
