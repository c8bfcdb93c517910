#include "models/synthetic.h"

#include <algorithm>
#include <cmath>

namespace ridge {
namespace {

constexpr double kUniformPower = 1.0 / 3;  // the mean square of seeded values
constexpr float kBiasSpread = 0.1F;

// A rough model of a tensor's values, carried from layer to layer without running any.
struct Moments {
  double power = kUniformPower;  // the mean square
  double steady = 0;             // the share of it that is the same at every pixel of a channel
};

// The share of a window's taps that lie inside the input, on average.
double share_inside(const Window& window, const Problem& problem) {
  double share = 1;
  for (const int axis : {0, 1}) {
    const Index outputs = problem.output[2 + axis];
    const Index sampled = std::min(outputs, Index{4096});
    Index inside = 0;
    for (Index i = 0; i < sampled; ++i) {
      inside += window[axis].taps_within(i * outputs / sampled, {0, problem.inputs[0][2 + axis]}).size();
    }
    share *= static_cast<double>(std::max(inside, Index{1})) / static_cast<double>(sampled * window[axis].kernel);
  }
  return share;
}

Moments after(const Activation& activation, Moments x) {
  switch (activation.kind) {
    case Activation::none: return x;
    case Activation::sigmoid:
    case Activation::hard_sigmoid: return {0.28, 0.9};
    case Activation::tanh: return {x.power / (1 + 1.5 * x.power), x.steady};
    case Activation::exp: return {std::exp(2 * std::min(x.power, 4.0)), 0.5};
    default: break;
  }
  // Rectifiers. This is the correlation of two rectified normal values.
  const double c = x.steady;
  const double steady = (std::sqrt(1 - c * c) + c * (M_PI - std::acos(c))) / M_PI;
  const bool smooth = activation.kind == Activation::swish || activation.kind == Activation::hard_swish;
  return {x.power * (smooth ? 0.4 : 0.5), std::min(steady, 1.0)};
}

Moments after(const Pool& pool, Moments x) {
  const auto taps = static_cast<double>(pool.window[0].kernel * pool.window[1].kernel);
  const double steady = std::sqrt(x.power * x.steady);
  const double varying = std::sqrt(x.power * (1 - x.steady));
  // A maximum lifts the mean by some standard deviations; an average removes most of what varies.
  const double mean = pool.kind == Pool::max ? steady + varying * 0.85 * std::sqrt(std::log(taps)) : steady;
  const double rest = varying * varying / (pool.kind == Pool::max ? std::pow(taps, 0.15) : taps);
  return {mean * mean + rest, mean * mean / (mean * mean + rest + 1e-30)};
}

Moments after(const Binary& binary, Moments x, Moments y) {
  if (binary.kind == Binary::multiply) return {x.power * y.power, x.steady * y.steady};
  if (binary.kind == Binary::prelu) return after(Activation::relu(), x);
  if (binary.kind != Binary::add && binary.kind != Binary::subtract) return x;
  return {x.power + y.power, (x.power * x.steady + y.power * y.steady) / (x.power + y.power)};
}

class Synthesizer {
 public:
  explicit Synthesizer(Graph& graph) : graph_(graph), moments_(graph.values.size()) {}

  void run() {
    for (Node& node : graph_.nodes) {
      for (const ValueId input : node.inputs) fill_operand(node, input);
      moments_[node.output] = node.parameters.weights ? fill_parameters(node) : follow(node);
    }
    for (const Port& output : graph_.outputs) fill_operand({}, output.value);
  }

 private:
  // Factors are near one, and anything else is small.
  void fill_operand(const Node& reader, ValueId value) {
    std::optional<Constant>& constant = graph_.values[value].constant;
    if (!constant || !constant->is_placeholder()) return;
    const auto* binary = std::get_if<Binary>(&reader.op);
    const bool factor = binary != nullptr && (binary->kind == Binary::multiply || binary->kind == Binary::divide);
    constant = Constant::seeded(constant->shape(), next_seed_++, kBiasSpread, factor ? 1 : 0);
    moments_[value] = {factor ? 1 : kBiasSpread * kBiasSpread * kUniformPower, 1};
  }

  Moments fill_parameters(Node& node) {
    const Moments input = moments_[node.inputs[0]];
    auto& [weights, bias] = node.parameters;
    if (weights.value().is_placeholder()) {
      const Shape shape = weights.value().shape();
      const auto* conv = std::get_if<Conv>(&node.op);
      const Index depth = element_count(shape) / shape[0];
      const double terms = static_cast<double>(depth) * (conv ? share_inside(conv->window, graph_.problem(node)) : 1);
      const double spread = 1 / std::sqrt(terms * std::max(input.power, 1e-6) * kUniformPower);
      weights = Constant::seeded(shape, next_seed_++, static_cast<float>(spread));
    }
    if (bias && bias->is_placeholder()) bias = Constant::seeded(bias->shape(), next_seed_++, kBiasSpread);
    return {1, input.steady};
  }

  Moments follow(const Node& node) const {
    const Moments x = moments_[node.inputs[0]];
    if (const auto* activation = std::get_if<Activation>(&node.op)) return after(*activation, x);
    if (const auto* pool = std::get_if<Pool>(&node.op)) return after(*pool, x);
    if (const auto* binary = std::get_if<Binary>(&node.op)) return after(*binary, x, moments_[node.inputs[1]]);
    if (!std::holds_alternative<Concat>(node.op)) return x;
    Moments mixed{0, 0};
    for (const ValueId input : node.inputs) {
      const double share = static_cast<double>(element_count(graph_.shape(input))) /
                           static_cast<double>(element_count(graph_.shape(node.output)));
      mixed = {mixed.power + share * moments_[input].power,
               std::min(mixed.steady + share * moments_[input].steady, 1.0)};
    }
    return mixed;
  }

  Graph& graph_;
  std::vector<Moments> moments_;
  std::uint64_t next_seed_ = 1000;  // clear of the inputs' seeds
};

}  // namespace

void synthesize_weights(Graph& graph) { Synthesizer(graph).run(); }

}  // namespace ridge
