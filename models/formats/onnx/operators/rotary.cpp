// ONNX's RotaryEmbedding, and ONNX Runtime's.
#include "models/formats/onnx/operators/rotary.h"

#include "models/formats/onnx/node.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

// Repeats each value of a table for both features of its pair.
ValueId for_each_feature(Builder& builder, ValueId table, bool interleaved) {
  const Shape shape = builder.shape(table);
  if (shape.size() != 3) fail("its angles of {} are not by item, token and pair", shape_text(shape));
  const ValueId once = builder.reshape(table, {shape[0], shape[1], interleaved ? -1 : 1, interleaved ? 1 : -1});
  const ValueId twice = tile(builder, once, {1, 1, interleaved ? 1 : 2, interleaved ? 2 : 1});
  return builder.reshape(twice, {shape[0], shape[1], -1});
}

// Unless the node says otherwise, all of a head's features turn.
ValueId rotate_first_input(const NodeReader& node, const RotaryAngles& angles) {
  const Shape shape = node.shape();
  if (shape.size() != 3 && shape.size() != 4) fail("its input of {} has no heads", shape_text(shape));
  Index heads = node.integer("num_heads", 0);
  if (heads == 0) heads = shape.back() / angles.width();
  const ValueId rotated = angles.rotate(node.input(), heads);
  Index width = node.integer("rotary_embedding_dim", 0);
  if (width == 0) width = shape.size() == 4 ? shape.back() : shape.back() / heads;
  if (width != angles.width()) fail("it turns {} features, and has angles for {}", width, angles.width());
  return rotated;
}

ValueId onnx_rotary(const NodeReader& node) {
  const ValueId cosines = node.input(1);
  const ValueId sines = node.input(2);
  const bool interleaved = node.flag("interleaved");
  if (!node.has_input(3)) return rotate_first_input(node, RotaryAngles(node.builder, cosines, sines, interleaved));
  return rotate_first_input(node, RotaryAngles::at(node.builder, node.input(3), cosines, sines, interleaved));
}

// One position alone is that of the first token.
ValueId microsoft_rotary(const NodeReader& node) {
  Builder& builder = node.builder;
  if (node.flag("is_packed_batching")) fail("is_packed_batching is not supported");
  node.ignore({"scale"});  // as ONNX Runtime does
  ValueId positions = node.input(1);
  if (node.rank(1) < 2 && element_count(node.shape(1)) == 1 && node.rank() > 2) {
    const Index tokens = node.shape().end()[-2];
    const ValueId steps = builder.constant(Constant::indices(counting(0, tokens)).reshaped({1, tokens}));
    positions = builder.binary(Binary::add, positions, steps);
  }
  const ValueId cosines = node.input(2);
  return rotate_first_input(node,
                            RotaryAngles::at(builder, positions, cosines, node.input(3), node.flag("interleaved")));
}

}  // namespace

RotaryAngles::RotaryAngles(Builder& builder, ValueId cosines, ValueId sines, bool interleaved)
    : builder_(builder),
      op_{interleaved},
      cosines_(for_each_feature(builder, cosines, interleaved)),
      sines_(for_each_feature(builder, sines, interleaved)) {}

RotaryAngles RotaryAngles::at(Builder& builder, ValueId positions, ValueId cosines, ValueId sines, bool interleaved) {
  return {builder, gather_at(builder, cosines, 0, positions), gather_at(builder, sines, 0, positions), interleaved};
}

ValueId RotaryAngles::rotate(ValueId x, Index heads) const {
  const Shape shape = builder_.shape(x);
  const bool heads_first = shape.size() == 4;
  if (!heads_first) {
    if (heads < 1 || shape[2] % heads != 0) fail("{} does not divide into {} heads", shape_text(shape), heads);
    x = builder_.reshape(x, {shape[0], shape[1], heads, -1});
  }
  const auto for_all_heads = [&](ValueId table) {
    Shape spread = builder_.shape(table);
    spread.insert(spread.begin() + (heads_first ? 1 : 2), 1);
    return builder_.reshape(table, spread);
  };
  return builder_.reshape(builder_.add(op_, {x, for_all_heads(cosines_), for_all_heads(sines_)}), shape);
}

OperatorTable rotary_operators() {
  return {{"RotaryEmbedding", single(onnx_rotary)}, {"com.microsoft.RotaryEmbedding", single(microsoft_rotary)}};
}

}  // namespace ridge::onnx_format
