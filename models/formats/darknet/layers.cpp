// What each of Darknet's layers means.
#include "models/formats/darknet/layers.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "graphs/ir/decompositions.h"
#include "models/formats/common/pooling.h"
#include "models/formats/darknet/activations.h"
#include "models/formats/darknet/joins.h"
#include "models/formats/darknet/keys.h"
#include "support/error.h"

namespace ridge::darknet {
namespace {

// Darknet adds its epsilon to the root of a variance, and not under it.
Constant with_epsilon(const Constant& variance) {
  constexpr double kEpsilon = 1e-6;
  return Constant(variance.shape(), [variance](Index first, std::span<float> values) {
    variance.read(first, values);
    for (float& value : values) value = static_cast<float>(std::pow(std::sqrt(double{value}) + kEpsilon, 2));
  });
}

// The bias of a layer with batch norm is the norm's shift.
Builder::BatchNorm read_norm(Layer& layer, const Constant& shift) {
  const auto next = [&] { return layer.weights.next(shift.shape()); };
  return {.scale = next(), .shift = shift, .mean = next(), .variance = with_epsilon(next()), .epsilon = 0};
}

Constant read_matrix(Layer& layer, Index rows, Index columns, bool transposed) {
  return transposed ? layer.weights.next({columns, rows}).transposed() : layer.weights.next({rows, columns});
}

ValueId apply_weights(Layer& layer, const Op& op, ValueId x, const Constant& weights, const Constant& bias,
                      const std::optional<Builder::BatchNorm>& norm) {
  Builder& builder = layer.builder;
  const ValueId y =
      norm ? builder.batch_norm(builder.add(op, {x}, {weights}), *norm) : builder.add(op, {x}, {weights, bias});
  return layer.activated(y, "logistic");
}

Window window_of(const Section& section, Index size, Index pad_before, Index pad_after) {
  const Index stride = section.integer("stride", 1);
  return {Slide{size, section.integer("stride_y", stride), 1, pad_before, pad_after},
          Slide{size, section.integer("stride_x", stride), 1, pad_before, pad_after}};
}

// With antialiasing, a layer takes every position, and a blur after it takes the stride.
template <class Add>
ValueId with_stride(Layer& layer, Window window, const Add& add) {
  if (!layer.section.flag("antialiasing")) return add(window);
  const bool box = layer.section.integer("antialiasing") == 2;
  const Window blur = box ? window_of(layer.section, 2, 0, 0) : window_of(layer.section, 3, 1, 1);
  const std::vector<float> taps = box ? std::vector<float>{4, 4, 4, 4} : std::vector<float>{1, 2, 1, 2, 4, 2, 1, 2, 1};
  window[0].stride = window[1].stride = 1;
  const ValueId sharp = add(window);
  const Index channels = layer.builder.shape(sharp)[1];
  const Constant weights({channels, std::ssize(taps)}, [taps](Index first, std::span<float> values) {
    for (float& value : values) value = taps[first++ % std::ssize(taps)] / 16;
  });
  return layer.builder.add(Conv{channels, blur, channels}, {sharp}, {weights});
}

ValueId convolutional(Layer& layer) {
  const Section& s = layer.section;
  const Index size = s.integer("size", 1);
  const Index padding = s.flag("pad") ? size / 2 : s.integer("padding");
  const Index dilation = size == 1 ? 1 : s.integer("dilation", 1);
  // Darknet sizes the output as if there were no dilation.
  if (dilation != 1 && 2 * padding != size - 1) fail("dilation is supported only with an odd size and pad=1");
  Window window = window_of(s, size, padding * dilation, padding * dilation);
  window[0].dilation = window[1].dilation = dilation;

  return with_stride(layer, window, [&](const Window& strided) {
    const Conv conv{s.integer("filters", 1), strided, s.integer("groups", 1)};
    const ValueId x = layer.image();
    const Shape input = layer.builder.shape(x);
    conv.output_shape(std::span(&input, 1));
    const Shape filters = conv.weight_shape(input);
    check_shape(filters);
    const Constant bias = layer.weights.next({conv.channels});
    std::optional<Builder::BatchNorm> norm;
    if (s.flag("batch_normalize") || s.flag("cbn")) norm = read_norm(layer, bias);
    const Constant weights =
        read_matrix(layer, conv.channels, element_count(filters) / conv.channels, s.flag("flipped"));
    return apply_weights(layer, conv, x, weights, bias, norm);
  });
}

ValueId connected(Layer& layer) {
  const Gemm gemm{layer.section.integer("output", 1)};
  const ValueId x = layer.builder.flatten(layer.inputs[0]);
  const Constant bias = layer.weights.next({gemm.columns});
  const Constant weights = read_matrix(layer, gemm.columns, layer.builder.shape(x)[1], layer.weights.is_transposed());
  std::optional<Builder::BatchNorm> norm;
  if (layer.section.flag("batch_normalize")) norm = read_norm(layer, bias);
  return apply_weights(layer, gemm, x, weights, bias, norm);
}

ValueId batchnorm(Layer& layer) {
  const Constant shift = layer.weights.next({layer.builder.shape(layer.inputs[0])[1]});
  return layer.builder.batch_norm(layer.inputs[0], read_norm(layer, shift));
}

// The padding is that of both ends together.
Window pool_window(const Section& section) {
  const Index size = section.integer("size", section.integer("stride", 1));
  const Index padding = section.integer("padding", size - 1);
  return window_of(section, size, padding / 2, padding - padding / 2);
}

ValueId maxpool(Layer& layer) {
  const Section& s = layer.section;
  Builder& builder = layer.builder;
  if (!s.flag("maxpool_depth")) {
    return with_stride(layer, pool_window(s), [&](const Window& window) {
      return pool_with_empty_windows(builder, layer.image(), {Pool::max, window});
    });
  }
  if (s.flag("antialiasing")) fail("antialiasing is not supported across the channels");
  const ImageShape input = layer.image_shape();
  const Shape stacked = {input.batch, -1, s.integer("out_channels", 1), input.height, input.width};
  return reduce(builder, Reduce::max, builder.reshape(layer.inputs[0], stacked), {1}, false);
}

ValueId local_avgpool(Layer& layer) {
  return layer.builder.add(Pool{Pool::average, pool_window(layer.section)}, {layer.image()});
}

// A negative stride shrinks the image, by summing blocks.
ValueId upsample(Layer& layer) {
  const Index stride = layer.section.integer("stride", 2);
  const float scale = layer.section.real("scale", 1);
  if (stride <= 0) {
    const ValueId mean = layer.builder.add(Pool{Pool::average, square_window(-stride, -stride)}, {layer.image()});
    return times(layer.builder, mean, scale * static_cast<float>(stride * stride));
  }
  const ImageShape input = layer.image_shape();
  const double step = 1.0 / static_cast<double>(stride);
  const Resize resize{Resize::nearest, {{{input.height * stride, step}, {input.width * stride, step}}}};
  return times(layer.builder, layer.builder.add(resize, {layer.image()}), scale);
}

// YOLOv2's reorg moves space to depth as if its input had the shape that the reverse gives.
ValueId reorg(Layer& layer) {
  Builder& builder = layer.builder;
  const Index stride = layer.section.integer("stride", 1);
  if (layer.section.flag("reverse")) return depth_to_space(builder, layer.image(), stride, true);
  const ImageShape in = layer.image_shape();
  if (stride < 1 || in.channels % (stride * stride) != 0 || in.height % stride != 0 || in.width % stride != 0) {
    fail("{} does not divide into blocks of {}", shape_text(builder.shape(layer.image())), stride);
  }
  const ValueId enlarged = builder.reshape(layer.inputs[0], {in.batch, -1, in.height * stride, in.width * stride});
  return builder.reshape(space_to_depth(builder, enlarged, stride, true),
                         {in.batch, -1, in.height / stride, in.width / stride});
}

ValueId reorg3d(Layer& layer) {
  return space_to_depth(layer.builder, layer.image(), layer.section.integer("stride", 1), true);
}

ValueId softmax(Layer& layer) {
  const Section& s = layer.section;
  Builder& builder = layer.builder;
  const float temperature = s.real("temperature", 1);
  if (temperature <= 0) fail("its temperature of {} is not positive", temperature);
  const ValueId x = times(builder, layer.inputs[0], 1 / temperature);
  if (s.flag("spatial")) return builder.add(Softmax{1}, {x});
  const Shape shape = builder.shape(x);
  const Index groups = s.integer("groups", 1);
  return builder.reshape(builder.add(Softmax{2}, {builder.reshape(x, {shape[0], groups, -1})}), shape);
}

// Outside training it takes the centre, and maps [0, 1] to [-1, 1].
ValueId crop(Layer& layer) {
  Builder& builder = layer.builder;
  ValueId x = layer.image();
  for (const Index axis : {2, 3}) {
    const Index size = layer.section.integer(axis == 2 ? "crop_height" : "crop_width", 1);
    x = builder.add(Slice{axis, (builder.shape(x)[axis] - size) / 2, size}, {x});
  }
  return layer.section.flag("noadjust") ? x : builder.with_scalar(Binary::subtract, times(builder, x, 2), 1);
}

ValueId pass_on(Layer& layer) { return layer.inputs[0]; }

const std::map<std::string, ValueId (*)(Layer&)>& layer_table() {
  static const std::map<std::string, ValueId (*)(Layer&)> table = {
      {"activation", [](Layer& l) { return l.activated(l.inputs[0]); }},
      {"avgpool", [](Layer& l) { return l.builder.global_pool(Pool::average, l.image()); }},
      {"batchnorm", batchnorm},
      {"connected", connected},
      {"convolutional", convolutional},
      {"cost", pass_on},
      {"crop", crop},
      {"dropout", pass_on},
      {"empty", pass_on},
      {"local_avgpool", local_avgpool},
      {"logistic", [](Layer& l) { return activate(l.builder, l.inputs[0], "logistic"); }},
      {"maxpool", maxpool},
      {"reorg", reorg},
      {"reorg3d", reorg3d},
      {"route", route},
      {"sam", spatial_attention},
      {"scale_channels", scale_channels},
      {"shortcut", shortcut},
      {"softmax", softmax},
      {"upsample", upsample},
  };
  return table;
}

}  // namespace

ValueId Layer::image(std::size_t index) const {
  Shape shape = builder.shape(inputs[index]);
  shape.resize(4, 1);
  return builder.reshape(inputs[index], shape);
}

ImageShape Layer::image_shape(std::size_t index) const { return ImageShape(builder.shape(image(index))); }

ValueId Layer::activated(ValueId x, const std::string& fallback) const {
  return activate(builder, x, section.text("activation", fallback));
}

LayerRole layer_role(const std::string& type) {
  if (type == "yolo" || type == "Gaussian_yolo" || type == "region" || type == "detection") return LayerRole::detection;
  return layer_table().contains(type) ? LayerRole::supported : LayerRole::unsupported;
}

ValueId add_layer(Layer& layer) {
  refuse_unknown_keys(layer.section);
  return layer_table().at(layer.section.type)(layer);
}

}  // namespace ridge::darknet
