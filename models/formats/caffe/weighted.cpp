// The layers that have weights.
#include "graphs/ir/decompositions.h"
#include "models/formats/caffe/layers.h"
#include "models/formats/common/group_norm.h"
#include "support/error.h"

namespace ridge::caffe {
namespace {

Parameters parameters_of(const Layer& layer, const Shape& weights, Index outputs, bool has_bias) {
  if (!has_bias) return {layer.blobs({weights})[0]};
  const std::vector<Constant> blobs = layer.blobs({weights, {outputs}});
  return {blobs[0], blobs[1]};
}

Conv conv_of(const Layer& layer) {
  const schema::Convolution& s = layer.message.convolution_param();
  image_shape(layer.shape());
  if (normal_axis(s.axis(), 4) != 1) fail("its channels are on axis {}, and only axis 1 is supported", s.axis());
  return {s.num_output(), window_of(s), s.group()};
}

Outputs convolve(Layer& layer, const Conv& conv) {
  output_shape(conv, std::vector<Shape>{layer.shape()});
  const bool has_bias = layer.message.convolution_param().bias_term();
  return {layer.builder.add(conv, {layer.only_input()},
                            parameters_of(layer, conv.weight_shape(layer.shape()), conv.channels, has_bias))};
}

Outputs convolution(Layer& layer) { return convolve(layer, conv_of(layer)); }

Outputs depthwise(Layer& layer) {
  Conv conv = conv_of(layer);
  if (conv.groups == 1) conv.groups = layer.shape()[1];
  if (conv.channels == 0) conv.channels = layer.shape()[1];
  return convolve(layer, conv);
}

Outputs deconvolution(Layer& layer) {
  const auto [channels, window, groups] = conv_of(layer);
  const Deconv deconv{channels, window, groups};
  output_shape(deconv, std::vector<Shape>{layer.shape()});
  const Shape stored = {layer.shape()[1], channels / groups, window[0].kernel, window[1].kernel};
  Parameters parameters = parameters_of(layer, stored, channels, layer.message.convolution_param().bias_term());
  parameters.weights = deconv_filters(parameters.weights.value(), groups);
  return {layer.builder.add(deconv, {layer.only_input()}, parameters)};
}

Outputs inner_product(Layer& layer) {
  const schema::InnerProduct& s = layer.message.inner_product_param();
  const ValueId x = join_axes(layer.builder, layer.only_input(), {layer.inner_axis(s.axis()), layer.rank()});
  const Index depth = layer.builder.shape(x).back();
  const Index columns = s.num_output();
  Parameters parameters =
      parameters_of(layer, s.transpose() ? Shape{depth, columns} : Shape{columns, depth}, columns, s.bias_term());
  if (s.transpose()) parameters.weights = parameters.weights.value().transposed();
  return {layer.builder.add(Gemm{columns}, {x}, parameters)};
}

Index channels_of(const Layer& layer) { return layer.shape()[normal_axis(1, layer.rank())]; }

// The file holds running sums of the mean and the variance, and then the weight of those sums.
Outputs batch_norm(Layer& layer) {
  const schema::BatchNorm& s = layer.message.batch_norm_param();
  const Shape channels = {1, channels_of(layer)};
  std::vector<Shape> shapes = {channels, channels, {1}};
  if (s.scale_bias()) shapes.insert(shapes.end(), 2, channels);
  std::vector<Constant> blobs = layer.blobs(shapes);
  if (!s.scale_bias()) blobs.insert(blobs.end(), {Constant::filled(channels, 1), Constant::filled(channels, 0)});
  Builder& builder = layer.builder;
  if (s.has_use_global_stats() ? !s.use_global_stats() : layer.is_training()) {
    if (layer.batch.actual > 1) fail("with use_global_stats off it works across the batch, which must then be 1");
    return {affine_group_norm(builder, layer.only_input(), {channels[1], s.eps()}, blobs[3], blobs[4])};
  }
  const Constant& unknown = blobs[0];
  if (unknown.is_placeholder())
    return {builder.batch_norm(layer.only_input(), {unknown, unknown, unknown, unknown, 0})};
  const float weight = blobs[2].values()[0];
  const std::vector<float> factor = {weight == 0 ? 0 : 1 / weight};
  return {builder.batch_norm(layer.only_input(),
                             {blobs[3], blobs[4], blobs[0].scaled(factor), blobs[1].scaled(factor), s.eps()})};
}

// The operand is a second bottom, or else a blob.
Outputs scale_or_bias(Layer& layer, Binary::Kind kind, const schema::Scale& s) {
  layer.expect_inputs(1, 2);
  Builder& builder = layer.builder;
  const bool is_learned = layer.inputs.size() == 1;
  Shape shape = builder.shape(layer.inputs.back());
  if (is_learned) {
    shape.erase(shape.begin(), shape.begin() + normal_axis(s.axis(), layer.rank()));
    if (s.num_axes() < -1 || s.num_axes() > std::ssize(shape)) fail("its num_axes of {} is out of range", s.num_axes());
    if (s.num_axes() >= 0) shape.resize(s.num_axes());
  }
  const std::vector<Constant> blobs = layer.blobs(std::vector((is_learned ? 1 : 0) + (s.bias_term() ? 1 : 0), shape));
  const ValueId operand = is_learned ? builder.constant(blobs[0]) : layer.inputs[1];
  const ValueId y = binary_at(builder, kind, layer.inputs[0], operand, s.axis());
  return {s.bias_term() ? binary_at(builder, Binary::add, y, builder.constant(blobs.back()), s.axis()) : y};
}

Outputs scale(Layer& layer) { return scale_or_bias(layer, Binary::multiply, layer.message.scale_param()); }
Outputs bias(Layer& layer) { return scale_or_bias(layer, Binary::add, layer.message.bias_param()); }

Constant channel_blob(const Layer& layer, bool shared) {
  return layer.blobs({Shape{shared ? 1 : channels_of(layer)}})[0];
}

Outputs prelu(Layer& layer) {
  const Constant slopes = channel_blob(layer, layer.message.prelu_param().channel_shared());
  return {layer.builder.per_channel(Binary::prelu, layer.only_input(), slopes)};
}

Outputs normalize(Layer& layer) {
  if (!layer.message.has_norm_param()) layer.expect_text();
  const schema::Normalize& s = layer.message.norm_param();
  const ValueId x = unit_length(layer.builder, layer.only_input(), {1, s.across_spatial() ? layer.rank() : 2}, s.eps());
  return {layer.builder.per_channel(Binary::multiply, x, channel_blob(layer, s.channel_shared()))};
}

}  // namespace

LayerTable weighted_layers() {
  return {{"batchnorm", batch_norm},
          {"bias", bias},
          {"convolution", convolution},
          {"convolutiondepthwise", depthwise},
          {"deconvolution", deconvolution},
          {"depthwiseconvolution", depthwise},
          {"innerproduct", inner_product},
          {"normalize", normalize},
          {"prelu", prelu},
          {"scale", scale}};
}

}  // namespace ridge::caffe
