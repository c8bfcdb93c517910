#include "models/data/synthetic.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include "graphs/passes/decompose.h"
#include "models/data/moments.h"

namespace ridge {
namespace {

constexpr float kBiasSpread = 0.1F;

// The fraction of a window's taps that lie inside `covered`, on average over its positions.
double fraction_inside(std::span<const Slide> window, const Shape& places, const Shape& covered) {
  double fraction = 1;
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    const Index count = places[2 + axis];
    const Index sampled = std::min(count, Index{4096});
    Index inside = 0;
    for (Index i = 0; i < sampled; ++i) {
      inside += window[axis].taps_within(i * count / sampled, {0, covered[2 + axis]}).size();
    }
    fraction *= static_cast<double>(std::max(inside, Index{1})) / static_cast<double>(sampled * window[axis].kernel);
  }
  return fraction;
}

// The same for a transposed convolution, which spreads its taps over more outputs than it has inputs.
double fraction_spread(std::span<const Slide> window, const Shape& input, const Shape& output) {
  const auto pixels = [](const Shape& shape) {
    return static_cast<double>(element_count(std::span(shape).subspan(2)));
  };
  return fraction_inside(window, input, output) * pixels(input) / pixels(output);
}

// The fraction of a filter that contributes to one output, on average.
double fraction_used(const Op& op, const Shape& input, const Shape& output) {
  const auto slides = [](const auto& volume) {
    return std::array{volume.depth, volume.plane.window[0], volume.plane.window[1]};
  };
  if (const auto* conv = std::get_if<Conv>(&op)) return fraction_inside(conv->window, output, input);
  if (const auto* conv = std::get_if<DynamicConv>(&op)) return fraction_inside(conv->layer.window, output, input);
  if (const auto* conv = std::get_if<Conv3d>(&op)) return fraction_inside(slides(*conv), output, input);
  if (const auto* deconv = std::get_if<Deconv>(&op)) return fraction_spread(deconv->window, input, output);
  if (const auto* deconv = std::get_if<Deconv3d>(&op)) return fraction_spread(slides(*deconv), input, output);
  return 1;
}

// Around unit size, swish and its like pass a greater fraction of a larger input, and so does a gate, so an error in
// size would grow at each layer. On a larger input the first are nearly ReLU, and on a smaller one a gate stays half
// open.
std::optional<double> stable_input_size(const Op& op) {
  constexpr double kNearlyRelu = 3;
  constexpr double kHalfOpen = 0.7;
  if (const auto* activation = std::get_if<Activation>(&op)) {
    if (activation->kind == Activation::swish || activation->kind == Activation::hard_swish) return kNearlyRelu;
    if (activation->kind == Activation::sigmoid || activation->kind == Activation::hard_sigmoid) return kHalfOpen;
  } else if (const auto* unary = std::get_if<Unary>(&op)) {
    if (unary->kind == Unary::gelu || unary->kind == Unary::gelu_tanh || unary->kind == Unary::mish) return kNearlyRelu;
  }
  return std::nullopt;
}

bool needs_positive(const Op& op, std::size_t operand) {
  if (const auto* binary = std::get_if<Binary>(&op)) return binary->kind == Binary::divide && operand == 1;
  const auto* unary = std::get_if<Unary>(&op);
  return unary != nullptr && (unary->kind == Unary::sqrt || unary->kind == Unary::reciprocal ||
                              unary->kind == Unary::power || unary->kind == Unary::log);
}

// From the first values, which stand for the rest.
Moments measure(const Constant& constant) {
  std::vector<float> values(std::min(constant.size(), Index{256}));
  constant.read(0, values);
  const auto count = static_cast<double>(values.size());
  Moments found{0, 0, 0};
  for (const double value : values) found.mean += value / count;
  for (const double value : values) found.between_channels += (value - found.mean) * (value - found.mean) / count;
  return found;
}

bool is_placeholder(const Value& value) { return value.constant && value.constant->is_placeholder(); }

// Weights are sized where they stand, and MomentTracker has rules for the composite operators that are named here.
bool is_sized_by_parts(const Graph& /*graph*/, const Node& node) {
  return is_composite(node.op) && !has_weights(node.op) && !std::holds_alternative<MatMul>(node.op) &&
         !std::holds_alternative<Recurrent>(node.op) && !std::holds_alternative<Pool3d>(node.op) &&
         !std::holds_alternative<CumSum>(node.op);
}

// The same values with the same numbers. Layers that no output needs stay, since a user may ask for their tensors.
Graph in_basic_operators(Graph graph) {
  for (const Node& node : graph.nodes) graph.outputs.push_back({node.name, node.output()});
  return decompose_nodes(std::move(graph), is_sized_by_parts);
}

// What a value is for. Of several uses, the last kind here wins.
struct Role {
  enum Kind { term, table, matrix, factor, near_one };
  Kind kind = term;
  ValueId partner = 0;  // what a matrix or a factor multiplies
  double gain = 1;      // what it should make of a partner of unit size, for each term of a dot product
};

class Synthesizer {
 public:
  explicit Synthesizer(Graph& graph)
      : graph_(graph),
        moments_(graph),
        fixed_(graph.values.size()),
        seen_(graph.values.size()),
        roles_(graph.values.size()),
        sizes_(graph.values.size(), 1) {}

  // Returns the first seed that it did not use.
  std::uint64_t run() {
    for (ValueId value = 0; value < fixed_.size(); ++value) fixed_[value] = graph_.values[value].constant.has_value();
    for (const Node& node : graph_.nodes) {
      const bool fixed = std::ranges::all_of(node.problem_inputs(), [&](ValueId input) { return fixed_[input]; });
      for (const ValueId output : node.outputs) fixed_[output] = fixed;
    }
    std::for_each(graph_.nodes.rbegin(), graph_.nodes.rend(), [&](const Node& node) { assign_input_roles(node); });
    for (const Port& input : graph_.inputs) seen_[input.value] = true;
    for (const Node& node : graph_.nodes) {
      for (const ValueId input : node.value_inputs()) fill_operand(input);
      if (has_weights(node.op)) {
        fill_parameters(node);
      } else {
        moments_.follow(node);
      }
      for (const ValueId output : node.outputs) seen_[output] = true;
    }
    for (const Port& output : graph_.outputs) fill_operand(output.value);
    return next_seed_;
  }

 private:
  void assign_input_roles(const Node& node) {
    const std::vector<ValueId> inputs = node.value_inputs();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const ValueId input = inputs[i];
      if (const Role role = role_of(node, i); role.kind > roles_[input].kind) roles_[input] = role;
      sizes_[input] = stable_input_size(node.op).value_or(sizes_[input]);
      // Batch norm, a gate or a cast may lie between a layer and its activation.
      const auto* binary = std::get_if<Binary>(&node.op);
      if (std::holds_alternative<Cast>(node.op) ||
          (binary != nullptr && (binary->kind == Binary::multiply || fixed_[inputs[1]]))) {
        sizes_[input] = sizes_[node.output()];
      }
    }
  }

  // Where a node works on constants alone, as in reshaping weights or adding epsilon, its inputs share its role.
  Role role_of(const Node& node, std::size_t operand) const {
    if (needs_positive(node.op, operand)) return {Role::near_one};
    if (has_weights(node.op)) return {};
    const auto* binary = std::get_if<Binary>(&node.op);
    if (fixed_[node.output()]) {
      const Role& role = roles_[node.output()];
      return binary != nullptr && role.kind == Role::factor ? Role{Role::near_one} : role;
    }
    if (binary != nullptr && binary->kind == Binary::multiply) {
      return {Role::factor, node.inputs[1 - operand], sizes_[node.output()]};
    }
    if (std::holds_alternative<Gather>(node.op)) return {Role::table};
    const auto* matmul = std::get_if<MatMul>(&node.op);
    if (matmul == nullptr) return {};
    const auto depth = static_cast<double>(matmul->depth({&graph_.shape(node.inputs[0]), 1}));
    return {Role::matrix, node.inputs[1 - operand], sizes_[node.output()] / std::sqrt(depth)};
  }

  double mean_square_of(ValueId value) const { return std::clamp(moments_[value].mean_square(), 1e-6, 1e30); }

  // An addend is small, and an embedding is of unit size. A factor restores the size of its partner, as a trained batch
  // norm does.
  void fill_operand(ValueId value) {
    std::optional<Constant>& constant = graph_.values[value].constant;
    if (!constant || seen_[value]) return;
    seen_[value] = true;
    if (!constant->is_placeholder()) {
      moments_.set(value, measure(*constant));
      return;
    }
    const Role& role = roles_[value];
    const bool partnered = role.kind == Role::matrix || role.kind == Role::factor;
    // A partner that is made later has no moments yet.
    const double size =
        partnered && seen_[role.partner] ? role.gain / std::sqrt(mean_square_of(role.partner)) : role.gain;
    const double centre = role.kind >= Role::factor ? size : 0;
    const bool is_matrix = role.kind == Role::matrix || role.kind == Role::table;
    const double spread = is_matrix ? size / std::sqrt(kUniformMeanSquare) : size * kBiasSpread;
    const double variance = spread * spread * kUniformMeanSquare;
    constant =
        Constant::seeded(constant->shape(), next_seed_++, static_cast<float>(spread), static_cast<float>(centre));
    // The few rows of a small table, such as that of token types, leave each channel a level of its own.
    const double level = role.kind == Role::table ? variance / static_cast<double>(constant->shape()[0]) : 0;
    moments_.set(value, is_matrix ? Moments{0, level, variance - level} : Moments{centre, variance, 0});
  }

  void fill_parameters(const Node& node) {
    const ValueId input = node.inputs[0];
    const double mean_square = mean_square_of(input);
    const double size = sizes_[node.output()];
    const std::span<const ValueId> parameters = node.weight_inputs();
    if (Value& weights = graph_.values[parameters[0]]; is_placeholder(weights)) {
      const Index depth = element_count(weights.shape) / weights.shape[0];
      const double terms =
          static_cast<double>(depth) * fraction_used(node.op, graph_.shape(input), graph_.shape(node.output()));
      const double spread = size / std::sqrt(terms * mean_square * kUniformMeanSquare);
      weights.constant = Constant::seeded(weights.shape, next_seed_++, static_cast<float>(spread));
    }
    if (parameters.size() > 1 && is_placeholder(graph_.values[parameters[1]])) {
      Value& bias = graph_.values[parameters[1]];
      bias.constant = Constant::seeded(bias.shape, next_seed_++, kBiasSpread);
    }
    const double within_fraction = std::min(moments_[input].within_channel / mean_square, 1.0);
    moments_.set(node.output(), {0, size * size * (1 - within_fraction), size * size * within_fraction});
  }

  Graph& graph_;
  MomentTracker moments_;
  std::vector<bool> fixed_;  // depends only on constants
  std::vector<bool> seen_;   // has its moments
  std::vector<Role> roles_;
  std::vector<double> sizes_;       // the root mean square that each value should have
  std::uint64_t next_seed_ = 1000;  // clear of the inputs' seeds
};

}  // namespace

void synthesize_weights(Graph& graph) {
  if (std::ranges::none_of(graph.values, is_placeholder)) return;
  Graph basic = in_basic_operators(graph);
  std::uint64_t seed = Synthesizer(basic).run();
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    Value& value = graph.values[id];
    if (!is_placeholder(value)) continue;
    // Nothing there reads a constant that was unused already, or that a decomposition has reshaped.
    const bool was_filled = basic.values[id].constant && !is_placeholder(basic.values[id]);
    value.constant = was_filled ? basic.values[id].constant : Constant::seeded(value.shape, seed++, 1);
  }
}

}  // namespace ridge
