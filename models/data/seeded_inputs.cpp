#include "models/data/seeded_inputs.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "kernels/core/loops.h"
#include "models/data/masks.h"
#include "support/text.h"

namespace ridge {
namespace {

// Change it whenever an input of whole numbers would get other values.
constexpr std::string_view kSeedingRevision = "-3";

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

// An operand holds indices too where a node only chooses among them, or adds a constant.
Use use_as_indices(const Graph& graph, const Node& node, std::size_t operand, Index axis_size) {
  if (std::holds_alternative<Where>(node.op)) return operand > 0 ? Use{axis_size} : Use();
  if (!has_kind<Binary>(&node, Binary::add) || operand > 1) return {};
  const std::optional<Constant>& offsets = graph.values[node.inputs[1 - operand]].constant;
  if (!offsets || !is_integral(offsets->type())) return {};
  const auto [least, most] = std::ranges::minmax(offsets->integers());
  return least >= 0 && most < axis_size ? Use{axis_size - most} : Use();
}

std::vector<Use> find_uses(const Graph& graph) {
  std::vector<Use> uses(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (const auto* gather = std::get_if<Gather>(&node->op)) {
      uses[node->inputs[Gather::kIndexInput]].include({graph.shape(node->inputs[0])[gather->axis]});
    }
    static_assert(Scatter::kIndexInput == Embedding::kIndexInput);
    if (std::holds_alternative<Scatter>(node->op) || std::holds_alternative<Embedding>(node->op)) {
      uses[node->inputs[Scatter::kIndexInput]].include({graph.shape(node->inputs[0])[0]});
    }
    if (has_kind<Binary>(&*node, Binary::subtract) && is_one(graph.values[node->inputs[0]])) {
      uses[node->inputs[1]].is_mask = true;
    }
    if (moves_values(node->op) || std::holds_alternative<Reshape>(node->op) || std::holds_alternative<Cast>(node->op)) {
      for (const ValueId input : node->value_inputs()) uses[input].include(uses[node->output()]);
    } else if (const Use& use = uses[node->output()]; use.axis_size || use.makes_indices) {
      for (std::size_t i = 0; i < node->inputs.size(); ++i) {
        const ValueId input = node->inputs[i];
        if (graph.values[input].constant) continue;
        uses[input].makes_indices |= is_integral(graph.type(input));
        if (use.axis_size) uses[input].include(use_as_indices(graph, *node, i, *use.axis_size));
      }
    }
  }
  return uses;
}

InputDistribution uniform_integers(Index lowest, Index highest) {
  return {.steps = highest - lowest + 1, .lowest = lowest, .highest = highest};
}

// The largest number that a type holds, as far as an axis can need it.
Index largest_index(DataType type) {
  return is_integral(type) ? std::min(traits_of(type).highest, kMaxElements - 1) : kMaxElements - 1;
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

// Two rows, with less padding in the second. It is short, so that a local attention's window still holds a token.
std::vector<Index> padded_rows(const AttentionMask& mask, Index length) {
  constexpr Index kMostPadding = 7;
  if (!mask.allows_padding || length < 2) return {mask.visible};
  const Index padding = std::clamp(length / 8, Index{1}, kMostPadding);
  std::vector<Index> rows(2 * length, mask.visible);
  std::fill_n(rows.begin() + length - padding, padding, 1 - mask.visible);
  std::fill_n(rows.rbegin(), padding / 2, 1 - mask.visible);
  return rows;
}

// Only a name tells positions from token numbers.
std::vector<Index> pattern_of(const Graph& graph, const Port& input, const Use& use) {
  const Shape& shape = graph.shape(input.value);
  const DataType type = logical_type(graph.type(input.value));
  if (shape.empty()) return {};
  const bool is_unbounded = use.makes_indices && !use.axis_size;
  if (is_integral(type) && !is_unbounded && lower_case(input.name).find("position") != std::string::npos) {
    std::vector<Index> positions = natural_order(shape.back());
    const Index count = std::min(use.axis_size.value_or(kMaxElements), largest_index(type) + 1);
    for (Index& position : positions) position %= count;
    return positions;
  }
  const std::optional<AttentionMask> mask = use.axis_size ? std::nullopt : as_attention_mask(graph, input.value);
  return mask ? padded_rows(*mask, shape.back()) : std::vector<Index>();
}

Tensor seeded_input(const Shape& shape, DataType type, const InputDistribution& distribution, std::uint64_t seed) {
  if (const std::vector<Index>& pattern = distribution.pattern; !pattern.empty()) {
    std::vector<std::int64_t> integers(element_count(shape));
    for (std::size_t i = 0; i < integers.size(); ++i) integers[i] = pattern[i % pattern.size()];
    return Tensor::of_integers(shape, DataType::i64, integers).as(type);
  }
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
    distributions.back().pattern = pattern_of(graph, input, uses[input.value]);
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

std::string_view seeding_revision(const Graph& graph) {
  const auto is_whole = [](const InputDistribution& one) { return one.steps > 0 || !one.pattern.empty(); };
  return std::ranges::any_of(input_distributions(graph), is_whole) ? kSeedingRevision : "";
}

}  // namespace ridge
