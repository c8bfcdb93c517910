#include "graphs/passes/exact_division.h"

#include <algorithm>
#include <cmath>

#include "graphs/ir/rewriting.h"
#include "graphs/passes/passes.h"

namespace ridge {
namespace {

bool applies_unary(const Node* node, Unary::Kind kind) {
  const auto* unary = node != nullptr ? std::get_if<Unary>(&node->op) : nullptr;
  return unary != nullptr && unary->kind == kind;
}

// A fraction leaves no exact remainder, and a power of two has an exact reciprocal.
bool needs_remainder(const std::optional<Constant>& divisor) {
  if (!divisor) return true;
  const std::vector<float> values = divisor->values();
  const auto is_whole = [](float value) { return std::isfinite(value) && value != 0 && value == std::floor(value); };
  const auto is_power_of_two = [](float value) { return std::abs(value) == std::ldexp(1.0F, std::ilogb(value)); };
  return std::ranges::all_of(values, is_whole) && !std::ranges::all_of(values, is_power_of_two);
}

std::optional<ValueId> round_by_remainder(Builder& builder, const Node& node, const std::vector<ValueId>& inputs) {
  const bool down = applies_unary(&node, Unary::floor);
  if (!down && !applies_unary(&node, Unary::ceil)) return std::nullopt;
  // Rounding towards zero takes the floor of the magnitude.
  const bool of_magnitude = applies_unary(builder.producer(inputs[0]), Unary::abs);
  const Node* division = builder.producer(of_magnitude ? builder.producer(inputs[0])->inputs[0] : inputs[0]);
  const auto* binary = division != nullptr ? std::get_if<Binary>(&division->op) : nullptr;
  if (binary == nullptr || binary->kind != Binary::divide) return std::nullopt;
  const ValueId dividend = division->inputs[0];
  const ValueId divisor = division->inputs[1];
  if (!needs_remainder(builder.graph().values[divisor].constant)) return std::nullopt;

  const auto apply = [&](Unary::Kind kind, ValueId x) { return builder.add(Unary{kind}, {x}); };
  const ValueId nearest = apply(Unary::floor, builder.with_scalar(Binary::add, inputs[0], 0.5F));
  const ValueId product = builder.binary(Binary::multiply, nearest, apply(Unary::abs, divisor));
  const ValueId wanted = of_magnitude ? apply(Unary::abs, dividend)
                                      : builder.binary(Binary::multiply, dividend, apply(Unary::sign, divisor));
  const ValueId excess = builder.binary(Binary::subtract, down ? product : wanted, down ? wanted : product);
  const ValueId step = builder.activate(apply(Unary::sign, excess), Activation::relu());
  return builder.binary(down ? Binary::subtract : Binary::add, nearest, step);
}

}  // namespace

Graph with_exact_division(const Graph& graph) {
  const auto rounds = [](const Node& node) {
    return applies_unary(&node, Unary::floor) || applies_unary(&node, Unary::ceil);
  };
  if (std::ranges::none_of(graph.nodes, rounds)) return graph;
  return remove_dead_layers(fold_constants(rewrite(graph, round_by_remainder)));
}

}  // namespace ridge
