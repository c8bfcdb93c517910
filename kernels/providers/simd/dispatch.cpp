#include "kernels/providers/simd/dispatch.h"

#include "kernels/core/integer.h"
#include "kernels/providers/simd/quantized/kernels.h"

namespace ridge::simd {
namespace quantized {
namespace {

KernelPtr prepare_integer(const Request& request) {
  const Problem& problem = request.problem;
  if (std::holds_alternative<Binary>(problem.op)) return prepare_addition(request);
  if (std::holds_alternative<Pool>(problem.op)) return prepare_pool(request);
  if (!uses_gemm(problem)) return prepare_depthwise(request);
  KernelPtr winograd = try_winograd(request);
  return winograd != nullptr ? std::move(winograd) : prepare_direct(request);
}

// Winograd's transforms need f32, and save more than the casts around them cost.
bool suits_half_weights(const Request& request) {
  const Problem& problem = request.problem;
  if (!uses_gemm(problem) || problem.epilogue.activation.kind > Activation::clamp) return false;
  const std::string algorithm = request.algorithm.empty()
                                    ? conv_variants(problem, request.threads.count(), request.optimisations)[0].name
                                    : request.algorithm;
  return !algorithm.starts_with("winograd") || as_convolution(problem).conv.window == Window{};
}

// A problem with no low-precision kernel falls back to f32, with casts before and after.
KernelPtr prepare(const Request& request) {
  const Problem& problem = request.problem;
  const auto* activation = std::get_if<Activation>(&problem.op);
  if (is_cast(problem) || (activation != nullptr && activation->kind <= Activation::clamp))
    return prepare_cast(request);
  if (is_integer(problem, request.parameters)) return prepare_integer(request);
  if (problem.has_one_encoding()) {
    const auto* pool = std::get_if<Pool>(&problem.op);
    if (moves_values(problem.op)) return prepare_movement(request);
    if (problem.precision == Precision::int8 && pool != nullptr && pool->kind == Pool::max)
      return prepare_pool(request);
    if (problem.precision == Precision::f16 && suits_half_weights(request)) return prepare_direct(request);
  }
  return prepare_f32_fallback(request, prepare_any, prepare_cast);
}

}  // namespace
}  // namespace quantized

KernelPtr prepare_any(const Request& request) {
  if (request.problem.precision != Precision::f32) return quantized::prepare(request);
  return std::visit([&]<class Operator>(const Operator&) { return prepare_f32<Operator>(request); },
                    request.problem.op);
}

}  // namespace ridge::simd
