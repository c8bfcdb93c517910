// ONNX's normalisations, and ONNX Runtime's, which take in the additions before them.
#include <limits>
#include <optional>

#include "models/formats/onnx/node.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

constexpr float kBertEpsilon = 1e-12F;

float epsilon_of(const NodeReader& node) { return node.real("epsilon", 1e-5F); }

ValueId mean_over(Builder& builder, ValueId x, const Shape& axes) {
  return reduce(builder, Reduce::mean, x, axes, true);
}

ValueId root_mean_square(Builder& builder, ValueId x, const Shape& axes, float epsilon) {
  return power(builder, builder.with_scalar(Binary::add, mean_over(builder, power(builder, x, 2), axes), epsilon),
               0.5F);
}

Index channel_count(const NodeReader& node) {
  if (node.rank() < 2) fail("its input of {} has no channels", shape_text(node.shape()));
  return node.shape()[1];
}

ValueId along_channels(const NodeReader& node, ValueId x) {
  Shape shape(node.rank(), 1);
  shape[1] = -1;
  return node.builder.reshape(x, shape);
}

// It normalises by the batch's own statistics, and also gives the running ones, updated.
Symbols batch_norm_in_training(const NodeReader& node) {
  Builder& builder = node.builder;
  const Index channels = channel_count(node);
  Shape axes = counting(0, node.rank());
  std::erase(axes, 1);
  const ValueId mean = mean_over(builder, node.input(), axes);
  const ValueId centred = builder.binary(Binary::subtract, node.input(), mean);
  const ValueId variance = mean_over(builder, power(builder, centred, 2), axes);
  const ValueId deviation = power(builder, builder.with_scalar(Binary::add, variance, epsilon_of(node)), 0.5F);
  const ValueId factors = builder.binary(Binary::divide, along_channels(node, node.input(1)), deviation);
  const ValueId scaled = builder.binary(Binary::multiply, centred, factors);
  const float momentum = node.real("momentum", 0.9F);
  const auto updated = [&](std::size_t index, ValueId current) {
    const ValueId kept = builder.with_scalar(Binary::multiply, node.input(index), momentum);
    const ValueId added = builder.with_scalar(Binary::multiply, builder.reshape(current, {channels}), 1 - momentum);
    return node.result(builder.binary(Binary::add, kept, added));
  };
  return {node.result(builder.binary(Binary::add, scaled, along_channels(node, node.input(2)))), updated(3, mean),
          updated(4, variance)};
}

Symbols batch_norm(const NodeReader& node) {
  if (node.flag("training_mode")) return batch_norm_in_training(node);
  if (node.has_output(1) && !node.flag("is_test")) fail("it is in training mode");
  return {node.result(node.builder.batch_norm(
      node.input(), {node.constant(1), node.constant(2), node.constant(3), node.constant(4), epsilon_of(node)}))};
}

// The second input is the scale and the third the shift. Before operator set 21, they are for each group.
ValueId normalize_groups(const NodeReader& node, ValueId x, Index channels, Index groups) {
  Builder& builder = node.builder;
  const auto by_channel = [&](std::size_t index) {
    ValueId values = node.input(index);
    if (element_count(node.shape(index)) == groups && channels > groups) {
      values = broadcast(builder, builder.reshape(values, {groups, 1}), {groups, channels / groups});
    }
    return along_channels(node, values);
  };
  return builder.add(GroupNorm{groups, epsilon_of(node)}, {x, by_channel(1), by_channel(2)});
}

ValueId instance_norm(const NodeReader& node) {
  return normalize_groups(node, node.input(), channel_count(node), channel_count(node));
}

ValueId group_normalization(const NodeReader& node) {
  return normalize_groups(node, node.input(), channel_count(node), node.integer("num_groups", 0));
}

// ONNX Runtime's, which takes an image and may end in a swish.
ValueId group_norm_of_image(const NodeReader& node) {
  Builder& builder = node.builder;
  if (node.rank() != 4) fail("its input of {} is not an image", shape_text(node.shape()));
  const bool channels_last = node.flag("channels_last", true);
  ValueId x = channels_last ? transpose(builder, node.input(), {0, 3, 1, 2}) : node.input();
  x = normalize_groups(node, x, builder.shape(x)[1], node.integer("groups", 0));
  if (node.flag("activation")) x = builder.activate(x, {Activation::swish});
  return channels_last ? transpose(builder, x, {0, 2, 3, 1}) : x;
}

// A layer norm of x, or an RMS norm unless it `centres`. The node's inputs from `scale` on are its scale and, for a
// layer norm, any shift. The mean and the inverse deviation follow the result if the node names either.
Symbols normalize_lines(const NodeReader& node, ValueId x, bool centres, Index axis, float epsilon, std::size_t scale) {
  Builder& builder = node.builder;
  const ValueId factors = node.input(scale);
  const std::optional<ValueId> shift =
      centres && node.has_input(scale + 1) ? std::optional(node.input(scale + 1)) : std::nullopt;
  const ValueId y = centres ? layer_norm(builder, x, axis, epsilon, factors, shift)
                            : builder.elementwise(RmsNorm{axis, epsilon}, {x, factors});
  if (!node.has_output(1) && !node.has_output(2)) return {node.result(y)};
  const Shape axes = counting(axis, std::ssize(builder.shape(x)));
  ValueId mean = mean_over(builder, x, axes);
  if (!centres) mean = builder.constant(Constant::filled(builder.shape(mean), 0));
  const ValueId deviation = root_mean_square(builder, builder.binary(Binary::subtract, x, mean), axes, epsilon);
  return {node.result(y), node.result(mean), node.result(power(builder, deviation, -1))};
}

Symbols layer_normalization(const NodeReader& node) {
  return normalize_lines(node, node.input(), true, node.axis(-1), epsilon_of(node), 1);
}

// It has no output for a mean.
Symbols rms_norm(const NodeReader& node) {
  Symbols outputs = normalize_lines(node, node.input(), false, node.axis(-1), epsilon_of(node), 1);
  if (outputs.size() > 1) outputs.erase(outputs.begin() + 1);
  return outputs;
}

// It normalises the sum of its input, any bias and a residual, and gives that sum as a fourth output.
AddNode skip_norm(bool centres) {
  return [centres](const NodeReader& node) {
    Builder& builder = node.builder;
    const std::size_t bias = centres ? 4 : 3;
    ValueId sum = node.has_input(bias) ? builder.binary(Binary::add, node.input(), node.input(bias)) : node.input();
    sum = builder.binary(Binary::add, sum, node.input(1));
    const Index last = normal_axis(-1, std::ssize(builder.shape(sum)));
    Symbols outputs = normalize_lines(node, sum, centres, last, node.real("epsilon", kBertEpsilon), 2);
    outputs.resize(3);
    outputs.push_back(node.result(sum));
    return outputs;
  };
}

// How many of each item's tokens have a 1 in the mask, or zeros without a mask.
ValueId unmasked_lengths(const NodeReader& node, std::size_t mask) {
  Builder& builder = node.builder;
  if (!node.has_input(mask)) return builder.constant(Constant::filled({node.shape()[0]}, DataType::i32, 0));
  const ValueId is_one = builder.compare(Compare::equal, node.input(mask), builder.scalar_like(node.input(mask), 1));
  return reduce(builder, Reduce::sum, builder.cast(is_one, DataType::i32), {1}, false);
}

// BERT's first layer: the embeddings of the words, their positions and their segments, added and normalised.
Symbols embedding_norm(const NodeReader& node) {
  enum Input : std::size_t { words, segments, word_table, position_table, segment_table, scale, shift, mask, places };
  Builder& builder = node.builder;
  if (node.rank() != 2) fail("its tokens of {} are not a batch of sequences", shape_text(node.shape()));
  node.ignore({"mask_index_type"});
  const auto look_up = [&](Input table, ValueId indices) { return gather_at(builder, node.input(table), 0, indices); };
  const ValueId positions =
      node.has_input(places) ? node.input(places) : builder.constant(Constant::indices(counting(0, node.shape()[1])));
  ValueId sum = look_up(word_table, node.input(words));
  sum = builder.binary(Binary::add, sum, look_up(position_table, positions));
  if (node.has_input(segments)) sum = builder.binary(Binary::add, sum, look_up(segment_table, node.input(segments)));
  const ValueId factors = node.input(scale);
  const ValueId y = layer_norm(builder, sum, -1, node.real("epsilon", kBertEpsilon), factors, node.input(shift));
  return {node.result(y), node.result(unmasked_lengths(node, mask)), node.result(sum)};
}

ValueId mean_variance_norm(const NodeReader& node) {
  Builder& builder = node.builder;
  Shape axes = node.integers("axes", {0, 2, 3});
  if (axes.empty()) axes = counting(0, node.rank());
  const float epsilon = node.real("epsilon", 1e-9F);
  const ValueId centred = builder.binary(Binary::subtract, node.input(), mean_over(builder, node.input(), axes));
  const ValueId deviation = builder.with_scalar(Binary::add, root_mean_square(builder, centred, axes, 0), epsilon);
  return builder.binary(Binary::divide, centred, deviation);
}

// A line of zeros stays zero.
ValueId unit_norm(const NodeReader& node) {
  Builder& builder = node.builder;
  const Index order = node.integer("p", 2);
  if (order != 1 && order != 2) fail("its p of {} is not 1 or 2", order);
  const ValueId terms = order == 1 ? builder.add(Unary{Unary::abs}, {node.input()}) : power(builder, node.input(), 2);
  const ValueId norm =
      power(builder, reduce(builder, Reduce::sum, terms, {node.axis(-1)}, true), order == 1 ? 1 : 0.5F);
  return builder.binary(Binary::divide, node.input(),
                        builder.with_scalar(Binary::max, norm, std::numeric_limits<float>::min()));
}

}  // namespace

OperatorTable norm_operators() {
  return {
      {"BatchNormalization", batch_norm},
      {"GroupNormalization", single(group_normalization)},
      {"InstanceNormalization", single(instance_norm)},
      {"LayerNormalization", layer_normalization},
      {"LpNormalization", single(unit_norm)},
      {"MeanVarianceNormalization", single(mean_variance_norm)},
      {"RMSNormalization", rms_norm},
      {"SimplifiedLayerNormalization", rms_norm},  // ONNX Runtime's, though it is in ONNX's domain
      {"com.microsoft.EmbedLayerNormalization", embedding_norm},
      {"com.microsoft.GroupNorm", single(group_norm_of_image)},
      {"com.microsoft.SkipLayerNormalization", skip_norm(true)},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_norm(false)},
  };
}

}  // namespace ridge::onnx_format
