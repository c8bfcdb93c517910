#include "kernels/providers/eigen/provider.h"

#include <fmt/core.h>

#include "kernels/providers/eigen/kernels.h"

namespace ridge::eigen {
namespace {

const Routines& choose_routines() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) return avx512_routines();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return avx2_routines();
#endif
  return baseline_routines();
}

KernelPtr prepare(const Request& request) {
  const Problem& problem = request.problem;
  if (problem.basic_epilogue().activation.kind > Activation::clamp) decline_operator(problem);
  if (const auto* pool = std::get_if<Pool>(&problem.op)) return prepare_pool(*pool, request);
  if (const auto* matmul = std::get_if<MatMul>(&problem.op)) return prepare_matmul(*matmul, request);
  const auto* conv = std::get_if<Conv>(&problem.op);
  if (conv != nullptr && conv->is_depthwise(problem.inputs[0])) return prepare_depthwise(*conv, request);
  if (conv != nullptr || std::holds_alternative<Gemm>(problem.op)) return prepare_gemm(request);
  decline_operator(problem);
}

}  // namespace

const Routines& routines() {
  static const Routines& chosen = choose_routines();
  return chosen;
}

Provider provider() {
  return {"eigen", fmt::format("{} ({})", routines().version, routines().instruction_set), prepare};
}

}  // namespace ridge::eigen
