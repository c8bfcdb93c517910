#include "kernels/providers/reference/provider.h"

#include "kernels/providers/reference/arithmetic.h"
#include "kernels/providers/reference/encoded.h"
#include "kernels/providers/reference/movement.h"
#include "support/version.h"

namespace ridge::reference {
namespace {

KernelPtr prepare(const Request& request) {
  if (request.problem.precision != Precision::f32) return prepare_encoded(request, prepare);
  KernelTraits traits = uniform_traits("loops", request.problem, Layout::channels_first);
  if (const auto* change = std::get_if<Convert>(&request.problem.op)) {
    traits.inputs = {change->from};
    traits.output = change->to;
  }
  Context context{request.problem, request.threads};
  if (request.parameters.weights) {
    context.weights = request.parameters.weights->values();
    context.bias = request.parameters.bias_values();
  }
  return make_kernel(traits, [context = std::move(context)](const Binding& buffers) {
    std::visit([&](const auto& op) { compute(op, context, buffers); }, context.problem.op);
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
          .races = false};
}

}  // namespace ridge::reference
