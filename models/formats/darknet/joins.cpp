#include "models/formats/darknet/joins.h"

#include "graphs/ir/decompositions.h"
#include "models/formats/darknet/activations.h"
#include "support/error.h"

namespace ridge::darknet {
namespace {

// A larger addend gives every nth pixel. One with other channels is added to those that both have.
ValueId fitted_addend(Layer& layer, std::size_t index) {
  const ImageShape to = layer.image_shape();
  const ImageShape from = layer.image_shape(index);
  const Index stride = from.width / to.width;
  if (stride < 1 || stride != from.height / to.height) {
    fail("an image of {}x{} cannot be added to one of {}x{}", from.height, from.width, to.height, to.width);
  }
  ValueId x = slice(layer.builder, layer.image(index), 2, 0, to.height * stride, stride);
  x = slice(layer.builder, x, 3, 0, to.width * stride, stride);
  return pad(layer.builder, x, Shape(4), {0, to.channels - from.channels, 0, 0});
}

// A row of factors for each term of a shortcut, if it has any.
std::optional<ValueId> shortcut_factors(Layer& layer) {
  Builder& builder = layer.builder;
  const std::string type = layer.section.text("weights_type", "none");
  const std::string norm = layer.section.text("weights_normalization", "none");
  if (type == "none") return std::nullopt;
  if (type != "per_feature" && type != "per_layer" && type != "per_channel")
    fail("its weights_type '{}' is unknown", type);
  const Index columns = type == "per_channel" ? layer.image_shape().channels : 1;
  const ValueId factors = builder.constant(layer.weights.next({std::ssize(layer.inputs), columns, 1, 1}));
  if (norm == "relu" || norm == "avg_relu") return relu_normalize(builder, factors, 0);
  if (norm == "softmax") return softmax_normalize(builder, factors, 0);
  if (norm != "none") fail("its weights_normalization '{}' is unknown", norm);
  return factors;
}

// The layer before gives factors for the one that is named: for each channel, each pixel or each value.
ValueId gate(Layer& layer, bool by_channel, bool by_pixel) {
  Builder& builder = layer.builder;
  const ImageShape gated = layer.image_shape(1);
  const Shape needed = {gated.batch, by_channel ? gated.channels : 1, by_pixel ? gated.height : 1,
                        by_pixel ? gated.width : 1};
  const ValueId factors = layer.image();
  if (builder.shape(factors) != needed) {
    fail("its factors are {}, and need to be {}", shape_text(builder.shape(factors)), shape_text(needed));
  }
  return layer.activated(builder.binary(Binary::multiply, layer.image(1), factors));
}

}  // namespace

ValueId route(Layer& layer) {
  Builder& builder = layer.builder;
  const Index groups = layer.section.integer("groups", 1);
  const Index group = layer.section.integer("group_id");
  if (!Range{0, groups}.contains(group)) fail("it has {} groups, and asks for number {}", groups, group);
  std::vector<ValueId> parts;
  for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
    const Index channels = builder.shape(layer.inputs[i])[1];
    if (channels % groups != 0) fail("{} channels do not divide into {} groups", channels, groups);
    const Range part = Range{0, channels}.piece(group, groups);
    parts.push_back(
        slice(builder, layer.inputs.size() > 1 ? layer.image(i) : layer.inputs[i], 1, part.begin, part.end));
  }
  return parts.size() == 1 ? parts[0] : builder.add(Concat{1}, parts);
}

ValueId shortcut(Layer& layer) {
  Builder& builder = layer.builder;
  const std::optional<ValueId> factors = shortcut_factors(layer);
  const float alpha = layer.section.real("alpha", 1);
  if (alpha != 1 && layer.image_shape(1).channels < layer.image_shape().channels) {
    fail("alpha is not supported where the addend has fewer channels");
  }
  const auto weighted = [&](ValueId x, Index term) {
    return factors ? builder.binary(Binary::multiply, x, slice(builder, *factors, 0, term, term + 1)) : x;
  };
  ValueId sum = weighted(times(builder, layer.image(), alpha), 0);
  for (Index i = 1; i < std::ssize(layer.inputs); ++i) {
    const ValueId addend = times(builder, fitted_addend(layer, i), layer.section.real("beta", 1));
    sum = builder.binary(Binary::add, sum, weighted(addend, i));
  }
  return layer.activated(sum);
}

ValueId scale_channels(Layer& layer) {
  return gate(layer, !layer.section.flag("scale_wh"), layer.section.flag("scale_wh"));
}

ValueId spatial_attention(Layer& layer) { return gate(layer, true, true); }

}  // namespace ridge::darknet
