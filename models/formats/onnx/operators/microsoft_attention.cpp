// ONNX Runtime's own operators for attention. Where their text leaves room, this follows its CPU kernels.
#include "models/formats/onnx/operators/microsoft_attention.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "models/formats/onnx/operators/attention.h"
#include "models/formats/onnx/operators/rotary.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

using QueryKeyValue = std::array<ValueId, 3>;
using FeatureCounts = std::array<Index, 3>;  // of those three

QueryKeyValue split_features(Builder& builder, ValueId x, const FeatureCounts& widths) {
  const Shape shape = builder.shape(x);
  const Index keys_end = widths[0] + widths[1];
  if (shape.empty() || std::ranges::min(widths) < 1 || keys_end + widths[2] != shape.back()) {
    fail("{} does not divide into queries, keys and values", shape_text(shape));
  }
  return {slice(builder, x, -1, 0, widths[0]), slice(builder, x, -1, widths[0], keys_end),
          slice(builder, x, -1, keys_end, shape.back())};
}

AttentionLayer layer_of(const NodeReader& node, const QueryKeyValue& operands) {
  const Index heads = node.integer("num_heads", 0);
  return {node, heads, heads, operands[0], operands[1], operands[2]};
}

// A mask is positive for the keys that are not padding. A vector has where each item's keys end, and after those
// perhaps where they start.
ValueId unpadded_keys(const AttentionLayer& layer, ValueId mask) {
  Builder& builder = layer.builder;
  Shape shape = builder.shape(mask);
  if (shape.size() == 2 || shape.size() == 3) {
    shape.insert(shape.begin() + 1, 4 - shape.size(), 1);
    // One value for all the keys hides none.
    if (shape.back() == 1) return builder.constant(Constant::filled({}, DataType::boolean, 1));
    return builder.compare(Compare::greater, builder.reshape(mask, shape), builder.scalar_like(mask, 0));
  }
  const Index batch = builder.shape(layer.queries)[0];
  if (shape != Shape{batch} && shape != Shape{2 * batch} && shape != Shape{3 * batch + 2}) {
    fail("its mask of {} is not supported", shape_text(shape));
  }
  const auto compared = [&](Compare::Kind kind, Index first) {
    const ValueId bounds = layer.for_each_item(slice(builder, mask, 0, first, first + batch));
    return builder.compare(kind, layer.key_positions(), bounds);
  };
  const ValueId before_end = compared(Compare::less, 0);
  if (shape[0] != 2 * batch) return before_end;
  return builder.binary(Binary::min, before_end, compared(Compare::greater_equal, batch));
}

// Padding gets a finite penalty, and later tokens get the lowest float in its place. So a wholly masked row is never
// zeros, and where its own keys score as low as later tokens do, it sees those too.
void apply_microsoft_masks(AttentionLayer& layer, std::size_t mask, std::optional<std::size_t> bias, Index past) {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  const NodeReader& node = layer.node;
  Builder& builder = node.builder;
  const float penalty = node.real("mask_filter_value", -10000);
  const bool has_bias = bias && node.has_input(*bias);
  if (node.has_input(mask)) layer.penalise_unless(unpadded_keys(layer, node.input(mask)), penalty);
  if (node.flag("unidirectional") && layer.query_count() > 1) {
    if (past + layer.query_count() != layer.key_count()) fail("it is unidirectional, and has other keys than queries");
    layer.op.causal = past == 0 && !has_bias && (!layer.mask || penalty > kLowest / 2);
    if (!layer.op.causal) {
      const ValueId earlier = layer.window(layer.position(past), AttentionLayer::kUnlimited, 0);
      const ValueId otherwise = builder.scalar_like(layer.queries, kLowest);
      layer.mask = select(builder, earlier, layer.mask ? *layer.mask : builder.scalar_like(otherwise, 0), otherwise);
    }
  }
  if (bias && has_bias) layer.add_to_scores(node.input(*bias));
}

AttentionLayer layer_of_projection(const NodeReader& node, ValueId qkv) {
  for (const char* name : {"do_rotary", "past_present_share_buffer"}) {
    if (node.flag(name)) fail("{} is not supported", name);
  }
  node.ignore({"rotary_embedding_dim"});
  const Shape shape = node.builder.shape(qkv);
  if (shape.size() != 3) fail("its projection of {} is not a batch of sequences", shape_text(shape));
  const Shape widths = node.integers("qkv_hidden_sizes", Shape(3, shape[2] / 3));
  if (widths.size() != 3) fail("its qkv_hidden_sizes are not three");
  return layer_of(node, split_features(node.builder, qkv, {widths[0], widths[1], widths[2]}));
}

// The past and the present have the keys and then the values, along a first axis of 2.
Symbols attention_with_projection(const NodeReader& node) {
  enum Input : std::size_t { tokens, weights, bias, mask, cache, score_bias };
  Builder& builder = node.builder;
  const ValueId x = node.input(tokens);
  ValueId qkv = matmul(builder, x, node.input(weights));
  if (node.has_input(bias)) qkv = builder.binary(Binary::add, qkv, node.input(bias));
  AttentionLayer layer = layer_of_projection(node, qkv);
  Index past = 0;
  if (node.has_input(cache)) {
    const ValueId past_keys = gather(builder, node.input(cache), 0, {0}, {});
    past = layer.prepend_past(past_keys, gather(builder, node.input(cache), 0, {1}, {}));
  }
  apply_microsoft_masks(layer, mask, score_bias, past);
  if (!node.has_output(1)) return {node.result(layer.output())};
  const auto stacked = [&](ValueId y) { return builder.with_rank(layer.by_head(y), 5); };
  return {node.result(layer.output()),
          node.result(builder.add(Concat{0}, {stacked(layer.keys), stacked(layer.values)}))};
}

// A packed input is [batch, tokens, heads, members, features]: all three operands, or the keys and the values.
QueryKeyValue multi_head_operands(const NodeReader& node) {
  Builder& builder = node.builder;
  const auto member = [&](std::size_t index, Index which, Index members) {
    const Shape shape = node.shape(index);
    if (shape[3] != members) fail("its packed input of {} does not hold {} tensors", shape_text(shape), members);
    return builder.reshape(slice(builder, node.input(index), 3, which, which + 1), {shape[0], shape[1], -1});
  };
  if (node.rank() == 5 && !node.has_input(1) && !node.has_input(2)) {
    return {member(0, 0, 3), member(0, 1, 3), member(0, 2, 3)};
  }
  if (node.rank(1) == 5 && !node.has_input(2)) return {node.input(), member(1, 0, 2), member(1, 1, 2)};
  return {node.input(), node.input(1), node.input(2)};
}

// Keys and values that come by head are from a cache, and have had their bias already.
void add_projection_bias(AttentionLayer& layer, ValueId bias) {
  Builder& builder = layer.builder;
  const std::array operands = {&layer.queries, &layer.keys, &layer.values};
  const auto width = [&](ValueId x) {
    const Shape shape = builder.shape(x);
    return shape.size() == 4 ? shape[1] * shape[3] : shape[2];
  };
  const QueryKeyValue parts =
      split_features(builder, bias, {width(layer.queries), width(layer.keys), width(layer.values)});
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (builder.shape(*operands[i]).size() == 3) *operands[i] = builder.binary(Binary::add, *operands[i], parts[i]);
  }
}

Symbols multi_head_attention(const NodeReader& node) {
  enum Input : std::size_t { bias = 3, mask, score_bias, past_key, past_value };
  AttentionLayer layer = layer_of(node, multi_head_operands(node));
  if (node.has_input(bias)) {
    if (!node.has_input(2)) fail("a bias on packed inputs is not supported");
    add_projection_bias(layer, node.input(bias));
  }
  const bool has_past = node.has_input(past_key) || node.has_input(past_value);
  const Index past = has_past ? layer.prepend_past(node.input(past_key), node.input(past_value)) : 0;
  apply_microsoft_masks(layer, mask, score_bias, past);
  return layer.results();
}

// GroupQueryAttention. Its past is a cache of which each item may have filled another share.
class GroupedQueries {
 public:
  explicit GroupedQueries(const NodeReader& node) : node_(node), builder_(node.builder), layer_(operands_of(node)) {}

  Symbols read() {
    if (node_.real("softcap", 0) != 0) fail("softcap is not supported");
    for (const char* name : {"smooth_softmax", "sliding_window_cache"}) {
      if (node_.integer(name, 0) > 0) fail("{} is not supported", name);
    }
    // These go with inputs and outputs that are refused.
    node_.ignore({"k_norm_epsilon", "q_norm_epsilon", "qk_norm_epsilon", "qk_output", "k_quant_type", "v_quant_type",
                  "kv_cache_bit_width"});
    const bool has_past = node_.has_input(past_key) || node_.has_input(past_value);
    const Index tokens = layer_.query_count();
    if (layer_.key_count() != tokens) fail("it has other keys than queries");
    const Index stored = has_past ? past_length() : 0;
    const Index total = total_length(stored);
    const Index capacity = std::max(total, stored);

    // The file gives each item's last position. Looking its length up checks that against the cache.
    const ValueId all_lengths = builder_.constant(Constant::indices(counting(1, capacity + 1)));
    const ValueId lengths = layer_.for_each_item(gather_at(builder_, all_lengths, 0, node_.input(last_positions)));
    ValueId first = layer_.position(0);
    if (total > tokens) {
      first = builder_.binary(Binary::max, builder_.binary(Binary::subtract, lengths, layer_.position(tokens)), first);
    }
    rotate(first, total == tokens);
    if (has_past) update_cache(first, capacity);
    apply_masks(first, lengths, total == tokens);
    return layer_.results();
  }

 private:
  enum Input : std::size_t { past_key = 3, past_value, last_positions, longest, cosines, sines, positions, score_bias };

  static AttentionLayer operands_of(const NodeReader& node) {
    const Index heads = node.integer("num_heads", 0);
    const Index key_heads = node.integer("kv_num_heads", 0);
    if (node.rank() != 3 || heads < 1 || key_heads < 1) fail("its input of {} has no heads", shape_text(node.shape()));
    const Index features = node.shape()[2] / (heads + 2 * key_heads);
    const QueryKeyValue operands = node.has_input(1) || node.has_input(2)
                                       ? QueryKeyValue{node.input(), node.input(1), node.input(2)}
                                       : split_features(node.builder, node.input(),
                                                        {heads * features, key_heads * features, key_heads * features});
    return {node, heads, key_heads, operands[0], operands[1], operands[2]};
  }

  Index past_length() const {
    const Shape shape = node_.shape(past_key);
    if (shape.size() != 4) fail("its past of {} has no heads", shape_text(shape));
    return shape[2];
  }

  // The length of the longest item, with the new tokens. It decides the shape of the present.
  Index total_length(Index stored) const {
    const Index tokens = layer_.query_count();
    if (!node_.if_constant(longest)) {
      if (stored > 0) fail("with a past, its total_sequence_length must be a constant or come from a shape");
      return tokens;
    }
    const Index total = Literal{{}, {node_.scalar(longest)}}.integers()[0];
    if (total < tokens || total > stored + tokens) {
      fail("its total_sequence_length of {} does not fit {} tokens and a past of {}", total, tokens, stored);
    }
    return total;
  }

  // A prompt, which has no earlier tokens, takes only the very first of any positions that the file gives.
  void rotate(ValueId first, bool is_prompt) {
    const bool interleaved = node_.flag("rotary_interleaved");
    if (!node_.flag("do_rotary")) {
      for (const Input unused : {cosines, sines, positions}) {
        if (node_.has_input(unused)) node_.symbol(unused);
      }
      return;
    }
    const bool given = node_.has_input(positions);
    if (given && is_prompt) {
      first = layer_.for_each_item(slice(builder_, builder_.reshape(node_.input(positions), {-1}), 0, 0, 1));
    }
    const ValueId places = given && !is_prompt
                               ? node_.input(positions)
                               : builder_.reshape(layer_.query_positions(first), {-1, layer_.query_count()});
    const ValueId table = node_.input(cosines);
    const RotaryAngles angles = RotaryAngles::at(builder_, places, table, node_.input(sines), interleaved);
    layer_.queries = angles.rotate(layer_.queries, layer_.op.heads);
    layer_.keys = angles.rotate(layer_.keys, layer_.op.key_heads);
  }

  // Each item's present has its past up to `first`, then the new tokens, and then zeros.
  void update_cache(ValueId first, Index capacity) {
    const Index tokens = layer_.query_count();
    const Index stored = layer_.prepend_past(node_.input(past_key), node_.input(past_value));
    const ValueId rows = builder_.constant(Constant::indices(counting(0, capacity)).reshaped({1, 1, capacity, 1}));
    const ValueId skipped = builder_.binary(Binary::subtract, layer_.position(stored), first);
    const ValueId later =
        builder_.binary(Binary::min, builder_.binary(Binary::add, rows, skipped), layer_.position(stored + tokens));
    const ValueId chosen = select(builder_, builder_.compare(Compare::less, rows, first), rows, later);
    const ValueId sources = broadcast(builder_, chosen, {builder_.shape(layer_.keys)[0], layer_.op.key_heads, 1, 1});
    for (ValueId* x : {&layer_.keys, &layer_.values}) {
      *x = gather_rows(builder_, pad(builder_, *x, {0, 0, 0, 0}, {0, 0, 1, 0}), sources, 2);
    }
  }

  // A window counts the query's own token, and gives zeros where it holds only padding.
  void apply_masks(ValueId first, ValueId lengths, bool is_prompt) {
    const bool causal = node_.flag("causal", true);
    const Index window = node_.integer("local_window_size", AttentionLayer::kUnlimited);
    if (window != AttentionLayer::kUnlimited && (window < 1 || !causal)) {
      fail("its local_window_size of {} is not supported", window);
    }
    layer_.penalise_unless(builder_.compare(Compare::less, layer_.key_positions(), lengths));
    layer_.op.causal = causal && is_prompt;
    const Index before = window > 0 ? window - 1 : AttentionLayer::kUnlimited;
    const Index after = causal && !is_prompt && layer_.query_count() > 1 ? 0 : AttentionLayer::kUnlimited;
    if (std::max(before, after) >= 0) layer_.penalise_unless(layer_.window(first, before, after));
    layer_.op.zeroes_masked_rows = window > 0;
    if (node_.has_input(score_bias)) layer_.add_to_scores(node_.input(score_bias));
  }

  const NodeReader& node_;
  Builder& builder_;
  AttentionLayer layer_;
};

}  // namespace

ValueId packed_attention(const NodeReader& node, ValueId qkv, std::size_t mask_input) {
  AttentionLayer layer = layer_of_projection(node, qkv);
  apply_microsoft_masks(layer, mask_input, std::nullopt, 0);
  return layer.output();
}

OperatorTable microsoft_attention_operators() {
  return {
      {"com.microsoft.Attention", attention_with_projection},
      {"com.microsoft.GroupQueryAttention", [](const NodeReader& node) { return GroupedQueries(node).read(); }},
      {"com.microsoft.MultiHeadAttention", multi_head_attention},
  };
}

}  // namespace ridge::onnx_format
