#include "bench/hardware/transcendentals.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/providers/registry.h"
#include "kernels/validation/standalone_kernel.h"
#include "support/clock.h"
#include "support/text.h"

namespace ridge {
namespace {

template <class Operator>
struct Function {
  std::string_view name;
  typename Operator::Kind kind;
};

constexpr std::array<Function<Activation>, 4> kActivations = {{{"exp", Activation::exp},
                                                               {"sigmoid", Activation::sigmoid},
                                                               {"swish", Activation::swish},
                                                               {"tanh", Activation::tanh}}};
constexpr std::array<Function<Unary>, 9> kUnaries = {{{"log", Unary::log},
                                                      {"erf", Unary::erf},
                                                      {"gelu", Unary::gelu},
                                                      {"gelu_tanh", Unary::gelu_tanh},
                                                      {"elu", Unary::elu},
                                                      {"softplus", Unary::softplus},
                                                      {"mish", Unary::mish},
                                                      {"sin", Unary::sin},
                                                      {"cos", Unary::cos}}};
constexpr const char* kSoftmax = "softmax";  // its exponentials are cheaper than others, since none can overflow

template <class Operator, std::size_t kCount>
void count_if_among(const std::array<Function<Operator>, kCount>& functions, const Operator* op, Index values,
                    Transcendentals& counts) {
  for (const auto& [name, kind] : functions) {
    if (op != nullptr && op->kind == kind) counts[std::string(name)] += values;
  }
}

Op operator_named(const std::string& function) {
  if (function == kSoftmax) return Softmax{1};
  const auto* activation = std::ranges::find(kActivations, function, &Function<Activation>::name);
  if (activation != kActivations.end()) return Activation{activation->kind};
  return Unary{find_named(kUnaries, "function", function).kind, 1};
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
  count_if_among(kActivations, std::get_if<Activation>(&problem.op), values, counts);
  count_if_among(kUnaries, std::get_if<Unary>(&problem.op), values, counts);
  if (std::holds_alternative<Softmax>(problem.op)) counts[kSoftmax] += values;
  if (const auto* attention = std::get_if<Attention>(&problem.op)) {
    counts[kSoftmax] += count_scores(*attention, problem.operator_inputs());
  }
  for (const PostOp& post_op : problem.epilogue) {
    if (post_op.kind == PostOp::activate) count_if_among(kActivations, &post_op.activation, values, counts);
    if (post_op.kind == PostOp::apply) count_if_among(kUnaries, &post_op.function, values, counts);
  }
  return counts;
}

double measure_transcendental_rate(const std::string& function) {
  constexpr Index kValues = 3072;  // with their results, they fit the smallest L1
  constexpr int kRunsOfATry = 20;
  constexpr double kSeconds = 0.03;
  const Provider& simd = find_provider("simd");
  const Runtime runtime(simd, 1);
  KernelCase work = seeded_case(make_problem(operator_named(function), {{1, kValues}}), false);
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
