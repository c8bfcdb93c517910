#include <cmath>
#include <utility>

#include "graphs/passes/passes.h"
#include "graphs/passes/recognition/matching.h"

namespace ridge {
namespace {

// What a node raises to this power, in any of its spellings. The exponent is 2, 0.5, -0.5 or -1.
std::optional<ValueId> base_of_power(const Matcher& matcher, const Node* node, float exponent) {
  if (const auto* unary = operator_of<Unary>(node)) {
    const bool matches = (unary->kind == Unary::power && unary->a == exponent) ||
                         (unary->kind == Unary::sqrt && exponent == 0.5F) ||
                         (unary->kind == Unary::reciprocal && exponent == -1);
    if (matches) return node->inputs[0];
  }
  if (exponent == 2 && has_kind<Binary>(node, Binary::multiply) && node->inputs[0] == node->inputs[1]) {
    return node->inputs[0];
  }
  if (exponent == -1 && has_kind<Binary>(node, Binary::divide) && matcher.scalar(node->inputs[0]) == 1.0F) {
    return node->inputs[1];
  }
  if (exponent != -0.5F) return std::nullopt;
  const std::optional<ValueId> root = base_of_power(matcher, node, -1);
  return root ? base_of_power(matcher, matcher.producer(*root), 0.5F) : std::nullopt;
}

// The first axis of a mean over the trailing axes.
std::optional<Index> trailing_mean_axis(const Matcher& matcher, const Node* node) {
  if (!has_kind<Reduce>(node, Reduce::mean)) return std::nullopt;
  const Range axes = std::get<Reduce>(node->op).axes;
  return axes.end == std::ssize(matcher.graph().shape(node->output())) ? std::optional(axes.begin) : std::nullopt;
}

// numerator / sqrt(mean(squared ^ 2) + epsilon), in which every norm ends. In an RMS norm the two tensors are one.
struct RmsDivision {
  ValueId numerator;
  ValueId squared;
  Index axis;
  float epsilon;
};

// `factor` is the mean square plus epsilon, to the power of `exponent`.
std::optional<RmsDivision> match_rms_factor(const Matcher& matcher, ValueId numerator, ValueId factor, float exponent) {
  const std::optional<ValueId> radicand = base_of_power(matcher, matcher.producer(factor), exponent);
  if (!radicand) return std::nullopt;
  const auto sum = matcher.with_scalar(matcher.producer(*radicand), Binary::add);
  if (!sum || !std::isfinite(sum->scalar) || sum->scalar < 0) return std::nullopt;
  const Node* mean = matcher.producer(sum->tensor);
  const std::optional<Index> axis = trailing_mean_axis(matcher, mean);
  if (!axis) return std::nullopt;
  const std::optional<ValueId> squared = base_of_power(matcher, matcher.producer(mean->inputs[0]), 2);
  if (!squared) return std::nullopt;
  return RmsDivision{numerator, *squared, *axis, sum->scalar};
}

std::optional<RmsDivision> match_rms_division(const Matcher& matcher, const Node& last) {
  if (has_kind<Binary>(&last, Binary::divide)) return match_rms_factor(matcher, last.inputs[0], last.inputs[1], 0.5F);
  if (!has_kind<Binary>(&last, Binary::multiply)) return std::nullopt;
  const std::optional<RmsDivision> found = match_rms_factor(matcher, last.inputs[0], last.inputs[1], -0.5F);
  return found ? found : match_rms_factor(matcher, last.inputs[1], last.inputs[0], -0.5F);
}

// The node that takes the mean, if `value` is x - mean(x) over the axes from `axis` on.
const Node* subtracted_mean(const Matcher& matcher, ValueId value, Index axis) {
  const Node* difference = matcher.producer(value);
  if (!has_kind<Binary>(difference, Binary::subtract)) return nullptr;
  const Node* mean = matcher.producer(difference->inputs[1]);
  return trailing_mean_axis(matcher, mean) == axis && mean->inputs[0] == difference->inputs[0] ? mean : nullptr;
}

std::optional<Replacement> match_normalize(const Matcher& matcher, const Node& last) {
  const std::optional<RmsDivision> division = match_rms_division(matcher, last);
  if (!division) return std::nullopt;
  // Some exporters subtract the mean twice, once for each use.
  const Node* mean = subtracted_mean(matcher, division->squared, division->axis);
  const Node* again = subtracted_mean(matcher, division->numerator, division->axis);
  if (mean == nullptr || again == nullptr || mean->inputs != again->inputs) return std::nullopt;
  return Replacement{mean->name, Normalize{division->axis, division->epsilon}, mean->inputs};
}

// An addition or a multiplication of an inner value and a constant, which does not broadcast that value.
struct WithConstant {
  const Node* producer;
  ValueId constant;
};

std::optional<WithConstant> match_with_constant(const Matcher& matcher, const Node* node, Binary::Kind kind) {
  if (!has_kind<Binary>(node, kind)) return std::nullopt;
  const Graph& graph = matcher.graph();
  const std::size_t constant = graph.values[node->inputs[0]].constant ? 0 : 1;
  const ValueId tensor = node->inputs[1 - constant];
  if (!graph.values[node->inputs[constant]].constant || graph.shape(tensor) != graph.shape(node->output())) {
    return std::nullopt;
  }
  return WithConstant{matcher.producer(tensor), node->inputs[constant]};
}

std::optional<Replacement> match_layer_norm(const Matcher& matcher, const Node& last) {
  const std::optional<WithConstant> shift = match_with_constant(matcher, &last, Binary::add);
  const std::optional<WithConstant> scale =
      match_with_constant(matcher, shift ? shift->producer : &last, Binary::multiply);
  if (!scale) return std::nullopt;
  const auto* normalize = operator_of<Normalize>(scale->producer);
  if (normalize == nullptr) return std::nullopt;
  std::vector inputs = {scale->producer->inputs[0], scale->constant};
  if (shift) inputs.push_back(shift->constant);
  // A constant that differs from line to line is something else, such as a position embedding.
  for (const ValueId constant : std::span(inputs).subspan(1)) {
    if (element_count(std::span(matcher.graph().shape(constant)).first(normalize->axis)) > 1) return std::nullopt;
  }
  return Replacement{scale->producer->name, LayerNorm{normalize->axis, normalize->epsilon}, inputs};
}

std::optional<Replacement> match_rms_norm(const Matcher& matcher, const Node& last) {
  const std::optional<WithConstant> scale = match_with_constant(matcher, &last, Binary::multiply);
  if (!scale || scale->producer == nullptr) return std::nullopt;
  const std::optional<RmsDivision> division = match_rms_division(matcher, *scale->producer);
  if (!division || division->numerator != division->squared) return std::nullopt;
  return Replacement{
      scale->producer->name, RmsNorm{division->axis, division->epsilon}, {division->numerator, scale->constant}};
}

}  // namespace

Graph recognise_norms(Graph graph) {
  for (const auto match : {match_normalize, match_layer_norm, match_rms_norm})
    graph = replace_patterns(std::move(graph), match);
  return graph;
}

}  // namespace ridge
