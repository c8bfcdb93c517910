#include "bench/validation/near_ties.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "bench/validation/accuracy_check.h"
#include "bench/validation/exact_values.h"
#include "graphs/execution/executor.h"
#include "graphs/passes/propagate_quantization.h"
#include "kernels/providers/registry.h"
#include "support/error.h"
#include "support/system/machine.h"

namespace ridge {
namespace {

// Whole numbers are left alone, since they are stored exactly and often serve as flags or indices.
void add_noise(std::uint64_t seed, float share, Index first, std::span<float> values) {
  std::vector<float> noise(values.size());
  fill_seeded(seed, first, noise);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] != std::trunc(values[i])) values[i] *= 1 + share * noise[i];
  }
}

// Scores that have saturated, as after a sigmoid, differ only by their own rounding, which no earlier noise imitates.
void add_noise_to_scores(Graph& graph, std::uint64_t seed, float share) {
  const std::vector<bool> discrete = find_discrete_values(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (const ValueId scores = node.inputs[0]; std::holds_alternative<TopK>(node.op) && !discrete[scores]) {
      const Shape shape = graph.shape(scores);
      const ValueId factors = graph.values.size();
      graph.values.push_back({node.name, shape, DataType::f32, Constant::seeded(shape, ++seed, share, 1)});
      graph.values.push_back({node.name, shape});
      node.inputs[0] = factors + 1;
      graph.nodes.push_back({node.name, Binary{Binary::multiply}, {scores, factors}, {node.inputs[0]}});
    }
    graph.nodes.push_back(std::move(node));
  }
}

// The constants get noise too, because a network whose inputs are pixels or tokens has no other real numbers.
std::vector<Tensor> evaluate_with_noise(Graph graph, std::vector<Tensor> inputs, std::uint64_t seed, float share) {
  for (Tensor& input : inputs) {
    if (!is_integral(input.type)) add_noise(++seed, share, 0, input.values);
  }
  for (Value& value : graph.values) {
    if (!value.constant || is_integral(value.type)) continue;
    value.constant = Constant(value.constant->shape(),
                              [exact = *value.constant, own = ++seed, share](Index first, std::span<float> values) {
                                exact.read(first, values);
                                add_noise(own, share, first, values);
                              });
  }
  add_noise_to_scores(graph, seed, share);
  return evaluate(std::move(graph), find_provider("reference"), machine().usable_cpus(), inputs);
}

// The differences of one output from what is expected, and which of them other right answers explain.
class Flips {
 public:
  Flips(const Tensor& actual, const Tensor& expected, Precision precision)
      : actual_(actual), expected_(expected), precision_(precision), unstable_(expected.values.size()) {
    for (Index i = 0; i < std::ssize(unstable_); ++i) {
      if (exact_value(actual, i) != exact_value(expected, i)) unexplained_.push_back(i);
    }
  }

  // A difference is explained where `other` strays at least as far, in the same direction.
  void consider(const Tensor& other) {
    for (Index i = 0; i < std::ssize(unstable_); ++i) {
      if (exact_value(other, i) != exact_value(expected_, i)) unstable_[i] = true;
    }
    std::erase_if(unexplained_, [&](Index i) {
      const ExactValue given = exact_value(actual_, i);
      return given > exact_value(expected_, i) ? exact_value(other, i) >= given : exact_value(other, i) <= given;
    });
  }

  // Below f32 the noise is only a few times the rounding error, so it misses some of the ties.
  bool are_explained() const {
    constexpr std::array kMissedShares = {0.0, 0.01, 0.05, 0.05};
    const auto unstable = static_cast<double>(std::count(unstable_.begin(), unstable_.end(), true));
    return static_cast<double>(unexplained_.size()) <= kMissedShares.at(static_cast<int>(precision_)) * unstable;
  }

  // The expected tensor, but for the differences that remain.
  Tensor remainder() const {
    Tensor rest = expected_;
    if (are_explained()) return rest;
    for (const Index i : unexplained_) {
      rest.values[i] = actual_.values[i];
      if (is_integral(rest.type)) rest.integers[i] = actual_.integers[i];
    }
    return rest;
  }

 private:
  const Tensor& actual_;
  const Tensor& expected_;
  Precision precision_;
  std::vector<bool> unstable_;  // the positions that differ in any other right answer
  std::vector<Index> unexplained_;
};

}  // namespace

std::vector<bool> find_discrete_values(const Graph& graph) {
  std::vector<bool> discrete(graph.values.size());
  for (ValueId value = 0; value < discrete.size(); ++value) discrete[value] = is_integral(graph.type(value));
  for (const Node& node : graph.nodes) {
    if ((std::holds_alternative<Cast>(node.op) || selects_values(node)) &&
        std::ranges::all_of(node.value_inputs(), [&](ValueId input) -> bool { return discrete[input]; })) {
      discrete[node.output()] = true;
    }
  }
  return discrete;
}

std::vector<Tensor> without_flipped_ties(const Graph& graph, const std::vector<Tensor>& inputs,
                                         std::vector<Tensor> actual, const std::vector<Tensor>& expected,
                                         Precision precision, const std::vector<Tensor>& rounded_otherwise,
                                         const std::set<std::size_t>& skipped) {
  constexpr std::uint64_t kTrials = 8;
  const std::vector<bool> discrete = find_discrete_values(graph);
  std::vector<std::pair<std::size_t, Flips>> outputs;
  for (std::size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    if (discrete[graph.outputs.at(i).value] && !skipped.contains(i) && actual[i].shape == expected[i].shape &&
        actual[i].type == expected[i].type && is_finite(actual[i])) {
      outputs.emplace_back(i, Flips(actual[i], expected[i], precision));
    }
  }
  const auto consider = [&](const std::vector<Tensor>& others) {
    for (auto& [output, flips] : outputs) flips.consider(others.at(output));
  };
  if (!rounded_otherwise.empty()) consider(rounded_otherwise);
  for (std::uint64_t trial = 0; trial < kTrials; ++trial) {
    if (std::ranges::all_of(outputs, [](const auto& output) { return output.second.are_explained(); })) break;
    // Each noise is used with both signs, one of which tips any close tie.
    const auto share = static_cast<float>((trial % 2 == 0 ? 1 : -1) * error_limit(precision));
    try {
      consider(evaluate_with_noise(graph, inputs, (trial / 2 + 1) << 32, share));
    } catch (const InputError&) {
      // The noise has moved a computed index out of its range.
    }
  }
  for (const auto& [output, flips] : outputs) actual[output] = flips.remainder();
  return actual;
}

}  // namespace ridge
