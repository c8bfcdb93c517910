#include "kernels/providers/reference/provider.h"

#include "kernels/providers/reference/arithmetic.h"
#include "kernels/providers/reference/composite.h"
#include "kernels/providers/reference/encoded.h"
#include "kernels/providers/reference/language.h"
#include "kernels/providers/reference/movement.h"
#include "kernels/providers/reference/typed.h"
#include "support/version.h"

namespace ridge::reference {
namespace {

template <class Operator>
void compute_any(const Operator& op, const Context& context, const Binding& buffers) {
  if constexpr (requires { compute_on_integers(op, context, buffers); }) {
    if (is_integral(context.problem.output_encoding().type)) return compute_on_integers(op, context, buffers);
  }
  if constexpr (!requires { Operator::kComposite; }) compute(op, context, buffers);
}

KernelPtr prepare(const Request& request) {
  const bool is_encoded = request.problem.precision != Precision::f32 && !is_in_blocks(request.problem.precision);
  if (is_encoded) return prepare_encoded(request, prepare);
  if (is_composite(request.problem.op)) return prepare_composite(request, prepare);
  KernelTraits traits = uniform_traits("loops", request.problem, Layout::channels_first);
  if (const auto* change = std::get_if<Convert>(&request.problem.op)) {
    traits.inputs = {change->from};
    traits.output = change->to;
  }
  Context context{request.problem, request.threads};
  if (const auto* attention = std::get_if<CachedAttention>(&request.problem.op)) {
    reserve_memory(*attention, request.problem, traits);
  }
  if (const std::optional<Constant>& weights = request.parameters.weights) {
    if (weights->is_stored() && std::holds_alternative<Gemm>(request.problem.op)) {
      context.stored_type = weights->stored_type();
      context.stored_weights.resize(stored_size(weights->stored_type(), weights->size()));
      weights->read_stored(0, context.stored_weights);
    } else {
      context.weights = weights->values();
    }
    context.bias = request.parameters.bias_values();
  }
  return make_kernel(traits, [context = std::move(context)](const Binding& buffers) {
    std::visit([&](const auto& op) { compute_any(op, context, buffers); }, context.problem.op);
  });
}

}  // namespace

Provider provider() {
  return {.name = "reference",
          .version = std::string(build_info().version),
          .factory = prepare,
          .precisions = all_precisions(),
          .fallback = "",
          .step_tolerance = 0,
          .races = false,
          .has_integers = true,
          .has_language_kernels = true,
          .fuses = [](const Problem& problem) {
            return !is_composite(problem.op) &&
                   (has_weights(problem.op) || std::holds_alternative<MatMul>(problem.op) ||
                    std::holds_alternative<Binary>(problem.op));
          }};
}

}  // namespace ridge::reference
