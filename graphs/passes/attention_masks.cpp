#include "graphs/passes/attention_masks.h"

#include <algorithm>
#include <cfloat>
#include <span>
#include <utility>

#include "graphs/ir/decompositions.h"
#include "graphs/ir/rewriting.h"

namespace ridge {
namespace {

// As [batch, heads, queries, keys].
Shape shape_of_scores(const Builder& builder, const Attention& attention, const std::vector<ValueId>& inputs) {
  const std::vector shapes = {builder.shape(inputs[0]), builder.shape(inputs[1])};
  Shape scores = attention.input_view(shapes, 0).shape;
  scores[3] = attention.input_view(shapes, 1).shape[2];
  return scores;
}

// Causality hides the first key from no query, so with such a mask no row is wholly masked.
bool always_shows_first_key(Builder& builder, ValueId mask) {
  const auto starts_finite = [&](ValueId value) {
    const std::optional<Constant>& known = builder.graph().values[value].constant;
    if (!known || known->is_placeholder()) return false;
    const std::vector<float> values = known->values();
    for (Index i = 0; i < std::ssize(values); i += known->shape().back()) {
      if (values[i] == -Activation::kUnbounded) return false;
    }
    return true;
  };
  const Node* choice = builder.producer(mask);
  if (operator_of<Where>(choice) == nullptr) return starts_finite(mask);
  return std::ranges::all_of(std::span(choice->inputs).last(2), starts_finite);
}

ValueId unguarded_attention(Builder& builder, Attention attention, std::vector<ValueId> inputs) {
  attention.zeroes_masked_rows = false;
  if (inputs.size() < 4 || always_shows_first_key(builder, inputs[3])) return builder.add(attention, inputs);
  const ValueId mask = explicit_mask(builder, attention, inputs).value();
  attention.causal = false;

  // Halving parts the lowest float, which hides no row, from minus infinity, and the bound can then be finite.
  const ValueId halved = builder.with_scalar(Binary::multiply, mask, 0.5F);
  const ValueId shown = builder.compare(Compare::greater, halved, builder.scalar_like(mask, -0.75F * FLT_MAX));
  const ValueId sees_a_key = builder.add(Reduce{Reduce::max, {3, 4}}, {builder.cast(shown, DataType::f32)});
  inputs[3] = select(builder, sees_a_key, mask, builder.scalar_like(mask, 0));

  const ValueId mixed = builder.add(attention, inputs);
  const Shape shape = builder.shape(mixed);
  if (shape.size() == 4) return builder.binary(Binary::multiply, mixed, sees_a_key);
  const ValueId by_head = builder.reshape(mixed, {shape[0], shape[1], attention.heads, -1});
  return builder.reshape(builder.binary(Binary::multiply, by_head, transpose(builder, sees_a_key, {0, 2, 1, 3})),
                         shape);
}

}  // namespace

std::optional<ValueId> explicit_mask(Builder& builder, const Attention& attention, const std::vector<ValueId>& inputs) {
  if (!attention.causal) return inputs.size() > 3 ? std::optional(inputs[3]) : std::nullopt;
  const Shape scores = shape_of_scores(builder, attention, inputs);
  const auto hide_later_keys = [keys = scores[3]](Index first, std::span<float> values) {
    for (float& value : values) {
      value = first % keys > first / keys ? -Activation::kUnbounded : 0;
      ++first;
    }
  };
  const ValueId causality = builder.constant(Constant({1, 1, scores[2], scores[3]}, hide_later_keys));
  return inputs.size() > 3 ? builder.binary(Binary::add, inputs[3], causality) : causality;
}

Graph without_attention_guards(Graph graph, const NodeFilter& wanted) {
  const Rule rule = [&](Builder& builder, const Node& node, const std::vector<ValueId>& inputs) {
    const auto* attention = operator_of<Attention>(&node);
    const bool is_replaced = attention != nullptr && attention->zeroes_masked_rows && wanted(builder.graph(), node);
    return is_replaced ? std::optional(unguarded_attention(builder, *attention, inputs)) : std::nullopt;
  };
  return rewrite(std::move(graph), rule);
}

}  // namespace ridge
