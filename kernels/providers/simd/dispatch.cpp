#include "kernels/providers/simd/dispatch.h"

#include "kernels/core/integer.h"
#include "kernels/providers/simd/quantized/amx.h"
#include "kernels/providers/simd/quantized/kernels.h"

namespace ridge::simd {
namespace quantized {
namespace {

KernelPtr prepare_integer(const Request& request) {
  const Problem& problem = request.problem;
  if (std::holds_alternative<Binary>(problem.op)) return prepare_addition(request);
  if (std::holds_alternative<Pool>(problem.op)) return prepare_pool(request);
  return prepare_weighted(request);
}

// Winograd's transforms need f32, and save more than the casts around them cost, though less than AMX does.
bool suits_half_weights(const Request& request) {
  const Problem& problem = request.problem;
  if (!uses_gemm(problem) || problem.basic_epilogue().activation.kind > Activation::clamp) return false;
  if (problem.precision == Precision::bf16 && request.algorithm.empty() &&
      has_amx(WordFormat::bf16_pairs, request.optimisations))
    return true;
  const std::string algorithm = request.algorithm.empty()
                                    ? conv_variants(problem, request.threads.count(), request.optimisations)[0].name
                                    : request.algorithm;
  return !algorithm.starts_with("winograd") || as_convolution(problem).conv.window == Window{};
}

bool selects_in_one_encoding(const Problem& where) {
  return where.input_encoding(1) == where.output_encoding() && where.input_encoding(2) == where.output_encoding();
}

// A problem with no low-precision kernel falls back to f32, with casts before and after.
KernelPtr prepare(const Request& request) {
  const Problem& problem = request.problem;
  const auto* activation = std::get_if<Activation>(&problem.op);
  if (is_reencoding(problem) || (activation != nullptr && activation->kind <= Activation::clamp))
    return prepare_reencoding(request);
  if (is_integer(problem, request.parameters)) return prepare_integer(request);
  if (const auto* where = std::get_if<Where>(&problem.op); where != nullptr && selects_in_one_encoding(problem))
    return simd::prepare(*where, request);
  if (problem.has_one_encoding()) {
    const auto* pool = std::get_if<Pool>(&problem.op);
    if (problem.precision == Precision::int8 && pool != nullptr && pool->kind == Pool::max)
      return prepare_pool(request);
    if (is_16_bit(problem.precision) && suits_half_weights(request)) return prepare_direct(request);
  }
  return prepare_f32_fallback(request, prepare_any, prepare_reencoding);
}

}  // namespace
}  // namespace quantized

KernelPtr prepare_any(const Request& request) {
  const Problem& problem = request.problem;
  if (moves_values(problem.op) && problem.has_one_encoding()) {
    if (const auto* gather = std::get_if<Gather>(&problem.op)) return prepare(*gather, request);
    if (problem.output_encoding().type != DataType::f32) return prepare_typed_movement(request);
  }
  if (problem.precision != Precision::f32) return quantized::prepare(request);
  const auto prepare_operator = [&]<class Operator>([[maybe_unused]] const Operator& op) {
    if constexpr (requires { prepare_integral(op, request); }) {
      if (problem.has_integral_tensors()) return prepare_integral(op, request);
    }
    return prepare_f32<Operator>(request);
  };
  return std::visit(prepare_operator, problem.op);
}

}  // namespace ridge::simd
