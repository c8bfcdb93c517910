#include <cmath>
#include <utility>

#include "graphs/passes/passes.h"
#include "graphs/passes/recognition/matching.h"

namespace ridge {
namespace {

// A value that is an activation of another.
struct Activated {
  ValueId input;
  Activation activation;
};

// relu6(x + 3) / 6 and the like, where the division is by `top`.
std::optional<Activated> match_shifted_clamp(const Matcher& matcher, ValueId value, float top) {
  constexpr float kRoundingOfReciprocal = 1e-6F;
  const Node* node = matcher.producer(value);
  if (!has_kind<Activation>(node, Activation::clamp)) return std::nullopt;
  const Activation clamp = std::get<Activation>(node->op);
  const auto sum = matcher.with_scalar(matcher.producer(node->inputs[0]), Binary::add);
  const bool reaches_one = std::abs(clamp.b / top - 1) < kRoundingOfReciprocal;
  if (!sum || clamp.a != 0 || !reaches_one || !std::isfinite(sum->scalar)) return std::nullopt;
  return Activated{sum->tensor, {Activation::hard_sigmoid, 1 / clamp.b, sum->scalar / clamp.b}};
}

// x / divisor, also where that is written as a multiplication.
std::optional<Matcher::WithScalar> match_division(const Matcher& matcher, const Node* node) {
  if (const auto product = matcher.with_scalar(node, Binary::multiply)) return {{product->tensor, 1 / product->scalar}};
  return matcher.with_scalar(node, Binary::divide);
}

std::optional<Activated> match_gate(const Matcher& matcher, ValueId value) {
  const Node* node = matcher.producer(value);
  if (const auto* activation = operator_of<Activation>(node)) return Activated{node->inputs[0], *activation};
  const auto division = match_division(matcher, node);
  return division ? match_shifted_clamp(matcher, division->tensor, division->scalar) : std::nullopt;
}

// x gate(x), where the gate's division may come last.
std::optional<Replacement> match_swish(const Matcher& matcher, const Node& last) {
  const auto division = match_division(matcher, &last);
  const Node* product = division ? matcher.producer(division->tensor) : &last;
  if (!has_kind<Binary>(product, Binary::multiply)) return std::nullopt;
  for (const std::size_t side : {0, 1}) {
    const ValueId other = product->inputs[1 - side];
    std::optional<Activated> gate =
        division ? match_shifted_clamp(matcher, other, division->scalar) : match_gate(matcher, other);
    if (!gate || gate->input != product->inputs[side]) continue;
    Activation& activation = gate->activation;
    if (activation.kind != Activation::sigmoid && activation.kind != Activation::hard_sigmoid) continue;
    activation.kind = activation.kind == Activation::sigmoid ? Activation::swish : Activation::hard_swish;
    return Replacement{last.name, activation, {gate->input}};
  }
  return std::nullopt;
}

}  // namespace

Graph recognise_swish(Graph graph) { return replace_patterns(std::move(graph), match_swish); }

}  // namespace ridge
