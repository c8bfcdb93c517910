#include "bench/hardware/transcendentals.h"

#include <algorithm>
#include <cmath>

#include "kernels/providers/registry.h"
#include "kernels/validation/standalone_kernel.h"
#include "support/clock.h"
#include "support/text.h"

namespace ridge {
namespace {

struct Function {
  std::string name;
  Op op;
};

const std::vector<Function>& functions() {
  static const std::vector<Function> table = {{"exp", Activation{Activation::exp}},
                                              {"sigmoid", Activation{Activation::sigmoid}},
                                              {"swish", Activation{Activation::swish}},
                                              {"tanh", Activation{Activation::tanh}},
                                              {"log", Unary{Unary::log}},
                                              {"erf", Unary{Unary::erf}},
                                              {"gelu", Unary{Unary::gelu}},
                                              {"gelu_tanh", Unary{Unary::gelu_tanh}},
                                              {"elu", Unary{Unary::elu, 1}},
                                              {"softplus", Unary{Unary::softplus}},
                                              {"mish", Unary{Unary::mish}},
                                              {"sin", Unary{Unary::sin}},
                                              {"cos", Unary{Unary::cos}},
                                              {"softmax", Softmax{1}}};
  return table;
}

template <class Operator>
void count_if_transcendental(const Operator* op, Index values, Transcendentals& counts) {
  for (const Function& function : functions()) {
    const auto* known = std::get_if<Operator>(&function.op);
    if (op != nullptr && known != nullptr && known->kind == op->kind) counts[function.name] += values;
  }
}

Index count_scores(const Attention& attention, Shapes inputs) {
  const Shape queries = attention.input_view(inputs, 0).shape;
  const Index keys = attention.input_view(inputs, 1).shape[2];
  Index scores = 0;
  for (Index query = 0; query < queries[2]; ++query) scores += attention.causal ? std::min(query + 1, keys) : keys;
  return queries[0] * queries[1] * scores;
}

}  // namespace

Transcendentals count_transcendentals(const Problem& problem) {
  Transcendentals counts;
  if (problem.precision == Precision::int8) return counts;
  const Index values = element_count(problem.output);
  count_if_transcendental(std::get_if<Activation>(&problem.op), values, counts);
  count_if_transcendental(std::get_if<Unary>(&problem.op), values, counts);
  // A softmax's exponentials are cheaper than others, since none can overflow.
  if (std::holds_alternative<Softmax>(problem.op)) counts["softmax"] += values;
  if (const auto* attention = std::get_if<Attention>(&problem.op)) {
    counts["softmax"] += count_scores(*attention, problem.operator_inputs());
  }
  for (const PostOp& post_op : problem.epilogue) {
    if (post_op.kind == PostOp::activate) count_if_transcendental(&post_op.activation, values, counts);
    if (post_op.kind == PostOp::apply) count_if_transcendental(&post_op.function, values, counts);
  }
  return counts;
}

double measure_transcendental_rate(const std::string& function) {
  constexpr Index kValues = 3072;  // with their results, they fit the smallest L1
  constexpr int kRunsOfATry = 20;
  constexpr double kSeconds = 0.03;
  const Provider& simd = find_provider("simd");
  const Runtime runtime(simd, 1);
  KernelCase work = seeded_case(make_problem(find_named(functions(), "function", function).op, {{1, kValues}}), false);
  for (float& value : work.inputs[0].values) value = std::abs(value);  // a logarithm needs that
  const StandaloneKernel standalone(simd, work, runtime);
  double shortest = HUGE_VAL;
  for (const Stopwatch total; total.seconds() < kSeconds || std::isinf(shortest);) {
    const Stopwatch one;
    for (int run = 0; run < kRunsOfATry; ++run) standalone.kernel().run();
    shortest = std::min(shortest, one.seconds());
  }
  return kValues * kRunsOfATry / shortest;
}

}  // namespace ridge
