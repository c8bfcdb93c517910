#include "models/data/seeded_inputs.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "kernels/core/loops.h"

namespace ridge {
namespace {

// What a value is used for, directly or through casts and movements.
struct Use {
  std::optional<Index> axis_size;  // of the smallest axis that it holds indices for
  bool is_mask = false;            // it is subtracted from 1, as in (1 - mask) * lowest
  bool makes_indices = false;      // by arithmetic on integers, as in sum(mask) - 1

  void include(const Use& other) {
    if (other.axis_size) axis_size = std::min(axis_size.value_or(*other.axis_size), *other.axis_size);
    is_mask = is_mask || other.is_mask;
    makes_indices = makes_indices || other.makes_indices;
  }
};

bool is_one(const Value& value) {
  return value.constant && value.constant->size() == 1 && !value.constant->is_placeholder() &&
         value.constant->values()[0] == 1;
}

std::vector<Use> find_uses(const Graph& graph) {
  std::vector<Use> uses(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (const auto* gather = std::get_if<Gather>(&node->op)) {
      uses[node->inputs[Gather::kIndexInput]].include({graph.shape(node->inputs[0])[gather->axis]});
    }
    const auto* binary = std::get_if<Binary>(&node->op);
    if (binary != nullptr && binary->kind == Binary::subtract && is_one(graph.values[node->inputs[0]])) {
      uses[node->inputs[1]].is_mask = true;
    }
    if (moves_values(node->op) || std::holds_alternative<Reshape>(node->op) || std::holds_alternative<Cast>(node->op)) {
      for (const ValueId input : node->value_inputs()) uses[input].include(uses[node->output()]);
    } else if (const Use& use = uses[node->output()]; use.axis_size || use.makes_indices) {
      for (const ValueId input : node->inputs) uses[input].makes_indices |= is_integral(graph.type(input));
    }
  }
  return uses;
}

InputDistribution uniform_integers(Index lowest, Index highest) {
  return {.steps = highest - lowest + 1, .lowest = lowest, .highest = highest};
}

// The largest number that a type holds, as far as an axis can need it.
Index largest_index(DataType type) {
  if (type == DataType::boolean) return 1;
  if (stored_size(type) > 2) return kMaxElements - 1;
  const bool is_signed = traits_of(type).kind == TypeTraits::signed_integer;
  return (Index{1} << (8 * stored_size(type) - (is_signed ? 1 : 0))) - 1;
}

InputDistribution distribution_of(DataType type, const Use& use) {
  constexpr Index kFew = 8;
  if (use.axis_size) return uniform_integers(0, std::min(*use.axis_size - 1, largest_index(type)));
  if (!is_integral(type)) return {};
  if (type == DataType::u8) return uniform_integers(0, UINT8_MAX);
  if (type == DataType::i8) return uniform_integers(INT8_MIN, INT8_MAX);
  if (type == DataType::boolean) return {.steps = kFew, .lowest = 0, .highest = 1};
  return uniform_integers(1, use.is_mask || use.makes_indices ? 1 : kFew);  // more could overflow, or leave a table
}

Tensor seeded_input(const Shape& shape, DataType type, const InputDistribution& distribution, std::uint64_t seed) {
  Tensor real = seeded_tensor(shape, seed);
  if (distribution.positive) {
    for (float& x : real.values) x = std::abs(x);
  }
  if (distribution.steps == 0) return real;
  std::vector<std::int64_t> integers(real.values.size());
  std::ranges::transform(real.values, integers.begin(), [&](float x) {
    const auto step = static_cast<Index>((x + 1) / 2 * static_cast<float>(distribution.steps));
    return std::min(distribution.lowest + step, distribution.highest);
  });
  return Tensor::of_integers(shape, type, integers);
}

}  // namespace

std::vector<bool> find_positive_values(const Graph& graph) {
  std::vector<bool> positive(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto* unary = std::get_if<Unary>(&node->op);
    const auto* binary = std::get_if<Binary>(&node->op);
    const bool needs = unary != nullptr && (unary->kind == Unary::sqrt || unary->kind == Unary::log ||
                                            (unary->kind == Unary::power && unary->a != std::floor(unary->a)));
    const bool passes = std::holds_alternative<Reshape>(node->op) || std::holds_alternative<Transpose>(node->op) ||
                        std::holds_alternative<Cast>(node->op) ||
                        (binary != nullptr && binary->kind == Binary::add && graph.values[node->inputs[1]].constant);
    if (needs || (passes && positive[node->output()])) positive[node->inputs[0]] = true;
  }
  return positive;
}

std::vector<InputDistribution> input_distributions(const Graph& graph) {
  const std::vector<bool> positive = find_positive_values(graph);
  const std::vector<Use> uses = find_uses(graph);
  std::vector<InputDistribution> distributions;
  distributions.reserve(graph.inputs.size());
  for (const Port& input : graph.inputs) {
    distributions.push_back(distribution_of(logical_type(graph.type(input.value)), uses[input.value]));
    distributions.back().positive = positive[input.value];
  }
  return distributions;
}

std::vector<Tensor> seeded_inputs(const Graph& graph) {
  const std::vector<InputDistribution> distributions = input_distributions(graph);
  std::vector<Tensor> inputs(graph.inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = graph.values[graph.inputs[i].value];
    inputs[i] = seeded_input(input.shape, logical_type(input.type), distributions[i], i);
  }
  return inputs;
}

}  // namespace ridge
