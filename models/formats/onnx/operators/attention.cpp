// ONNX's Attention, and what ONNX Runtime's forms share with it.
#include "models/formats/onnx/operators/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "support/error.h"

namespace ridge::onnx_format {
namespace {

ValueId with_axis_of_heads(Builder& builder, ValueId x, Index heads) {
  const Shape shape = builder.shape(x);
  if (shape.size() == 4) return x;
  return transpose(builder, builder.reshape(x, {shape[0], shape[1], heads, -1}), {0, 2, 1, 3});
}

// False only for a small constant mask that leaves each query a key.
bool may_hide_a_row(Builder& builder, ValueId mask, bool causal) {
  constexpr Index kMostExamined = Index{1} << 20;
  const Shape shape = builder.shape(mask);
  const std::optional<Constant> known =
      element_count(shape) <= kMostExamined ? builder.as_constant(mask) : std::nullopt;
  if (!known) return true;
  const std::vector<float> terms = known->values();
  for (Index row = 0; row < known->size() / shape[3]; ++row) {
    const Index seen = causal ? std::min(row % shape[2] + 1, shape[3]) : shape[3];
    if (std::ranges::max(std::span(terms).subspan(row * shape[3], seen)) == -Activation::kUnbounded) return true;
  }
  return false;
}

// As in ONNX Runtime, the lowest number of the mask's type hides a key as minus infinity does.
void apply_onnx_mask(AttentionLayer& layer, std::size_t index) {
  constexpr float kLowestHalf = -65504;
  const NodeReader& node = layer.node;
  Builder& builder = node.builder;
  const DataType type = node.symbol(index).type;
  if (type == DataType::boolean) return layer.penalise_unless(node.input(index));
  const ValueId terms = node.f32_input(index);
  const float lowest = type == DataType::f16 ? kLowestHalf : std::numeric_limits<float>::lowest();
  const ValueId hidden = builder.compare(Compare::less_equal, terms, builder.scalar_like(terms, lowest));
  layer.add_to_scores(select(builder, hidden, builder.scalar_like(terms, -Activation::kUnbounded), terms));
}

Symbols onnx_attention(const NodeReader& node) {
  enum Input : std::size_t { query, key, value, mask, past_key, past_value, key_lengths };
  Builder& builder = node.builder;
  if (node.real("softcap", 0) != 0) fail("softcap is not supported");
  const auto heads_of = [&](Input input, const char* attribute) {
    const Index stated = node.integer(attribute, 0);
    return node.rank(input) == 4 ? node.shape(input)[1] : stated;
  };
  const std::vector inputs = {node.input(query), node.input(key), node.input(value)};
  AttentionLayer layer(node, heads_of(query, "q_num_heads"), heads_of(key, "kv_num_heads"), inputs[0], inputs[1],
                       inputs[2]);
  const bool has_past = node.has_input(past_key) || node.has_input(past_value);
  const Index past = has_past ? layer.prepend_past(node.input(past_key), node.input(past_value)) : 0;
  if (node.has_input(mask)) apply_onnx_mask(layer, mask);

  // The queries are the tokens after the past, or else the last of those that are not padding.
  ValueId first_query = layer.position(past);
  const bool padded = node.has_input(key_lengths);
  if (padded) {
    if (has_past) fail("it has both a past and the lengths of its keys");
    const ValueId lengths = layer.for_each_item(node.input(key_lengths));
    layer.penalise_unless(builder.compare(Compare::less, layer.key_positions(), lengths));
    first_query = builder.binary(Binary::subtract, lengths, layer.position(layer.query_count()));
  }
  const bool causal = node.flag("is_causal");
  const Index before = node.integer("left_window_size", AttentionLayer::kUnlimited);
  Index after = node.integer("right_window_size", AttentionLayer::kUnlimited);
  if (std::min(before, after) < AttentionLayer::kUnlimited) fail("the size of its window is negative");
  layer.op.causal = causal && past == 0 && !padded;
  if (causal) after = layer.op.causal || (!padded && past + 1 == layer.key_count()) ? AttentionLayer::kUnlimited : 0;
  if (std::max(before, after) >= 0) layer.penalise_unless(layer.window(first_query, before, after));
  layer.op.zeroes_masked_rows = layer.mask && may_hide_a_row(builder, *layer.mask, layer.op.causal);
  return layer.results();
}

}  // namespace

AttentionLayer::AttentionLayer(const NodeReader& source, Index heads, Index key_heads, ValueId q, ValueId k, ValueId v)
    : node(source), builder(source.builder), op{heads, key_heads}, queries(q), keys(k), values(v) {
  const std::vector<Shape> shapes = {builder.shape(q), builder.shape(k), builder.shape(v)};
  const Index features = op.input_view(shapes, 0).shape[3];
  for (const std::size_t input : {1, 2}) op.input_view(shapes, input);  // which must divide into heads too
  op.scale = node.real("scale", 0);
  if (op.scale == 0) op.scale = 1 / std::sqrt(static_cast<float>(features));
}

ValueId AttentionLayer::by_head(ValueId x) const { return with_axis_of_heads(builder, x, op.key_heads); }

Index AttentionLayer::prepend_past(ValueId past_keys, ValueId past_values) {
  const Index own = key_count();
  keys = builder.add(Concat{2}, {past_keys, by_head(keys)});
  values = builder.add(Concat{2}, {past_values, by_head(values)});
  return key_count() - own;
}

ValueId AttentionLayer::position(Index number) const {
  return builder.constant(Constant::filled({1, 1, 1, 1}, DataType::i64, number));
}

ValueId AttentionLayer::for_each_item(ValueId positions) const {
  return builder.reshape(builder.cast(positions, DataType::i64), {-1, 1, 1, 1});
}

ValueId AttentionLayer::key_positions() const {
  return builder.constant(Constant::indices(counting(0, key_count())).reshaped({1, 1, 1, key_count()}));
}

ValueId AttentionLayer::query_positions(ValueId first) const {
  const Constant steps = Constant::indices(counting(0, query_count())).reshaped({1, 1, query_count(), 1});
  return builder.binary(Binary::add, first, builder.constant(steps));
}

ValueId AttentionLayer::window(ValueId first_query, Index before, Index after) const {
  const auto side = [&](Compare::Kind kind, Index distance) {
    const ValueId edge = query_positions(builder.binary(Binary::add, first_query, position(distance)));
    return builder.compare(kind, key_positions(), edge);
  };
  if (before == kUnlimited) return side(Compare::less_equal, after);
  const ValueId not_too_early = side(Compare::greater_equal, -before);
  if (after == kUnlimited) return not_too_early;
  return builder.binary(Binary::min, not_too_early, side(Compare::less_equal, after));
}

void AttentionLayer::add_to_scores(ValueId terms) {
  if (builder.shape(terms).size() > 4) fail("its mask of {} has too many axes", shape_text(builder.shape(terms)));
  mask = mask ? builder.binary(Binary::add, *mask, terms) : builder.with_rank(terms, 4);
}

void AttentionLayer::penalise_unless(ValueId visible, float penalty) {
  const ValueId zero = builder.scalar_like(queries, 0);
  add_to_scores(select(builder, visible, zero, builder.scalar_like(queries, penalty)));
}

ValueId AttentionLayer::output() const {
  const Shape shape = builder.shape(queries);
  std::vector inputs = {queries, keys, values};
  const bool splits = std::ranges::any_of(inputs, [&](ValueId x) { return builder.shape(x).size() == 4; });
  // Learnt queries or keys are repeated for each item of the batch.
  Shape batch(splits ? 4 : 3, 1);
  batch[0] = std::max(shape[0], builder.shape(keys)[0]);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (splits) inputs[i] = with_axis_of_heads(builder, inputs[i], i == 0 ? op.heads : op.key_heads);
    inputs[i] = broadcast(builder, inputs[i], batch);
  }
  if (mask) inputs.push_back(*mask);
  const ValueId mixed = builder.add(op, inputs);
  if (batch.size() == shape.size()) return mixed;
  return builder.reshape(transpose(builder, mixed, {0, 2, 1, 3}), {batch[0], shape[1], -1});
}

Symbols AttentionLayer::results() const {
  if (!node.has_output(1) && !node.has_output(2)) return {node.result(output())};
  return {node.result(output()), node.result(by_head(keys)), node.result(by_head(values))};
}

OperatorTable attention_operators() { return {{"Attention", onnx_attention}}; }

}  // namespace ridge::onnx_format
