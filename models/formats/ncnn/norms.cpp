// Layers that normalise.
#include "graphs/ir/decompositions.h"
#include "models/formats/common/group_norm.h"
#include "models/formats/ncnn/layers.h"
#include "support/error.h"

namespace ridge::ncnn {
namespace {

constexpr float kEpsilon = 1e-3F;

// Where the deviation would be 0, ncnn divides by 1e-4.
ValueId batch_norm(Layer& layer) {
  const std::vector<Constant>& arrays = layer.stored.arrays;
  const float epsilon = layer.settings.real(1);
  const Constant variance(arrays[2].shape(), [stored = arrays[2], epsilon](Index first, std::span<float> values) {
    stored.read(first, values);
    for (float& value : values) value = value + epsilon == 0 ? 1e-8F : value + epsilon;
  });
  return layer.builder.batch_norm(
      layer.input(), {.scale = arrays[0], .shift = arrays[3], .mean = arrays[1], .variance = variance, .epsilon = 0});
}

ValueId norm_in_groups(Layer& layer, Index groups, float epsilon) {
  const std::vector<Constant>& arrays = layer.stored.arrays;
  if (arrays.empty()) return group_norm(layer.builder, layer.input(), groups, epsilon);
  return affine_group_norm(layer.builder, layer.input(), {groups, epsilon}, arrays[0], arrays[1]);
}

ValueId instance_norm(Layer& layer) {
  if (layer.rank() < 4) fail("its input of {} has no channels", shape_text(layer.shape()));
  return norm_in_groups(layer, layer.shape()[1], layer.settings.real(1, kEpsilon));
}

// Over as many inner axes as make up its size, and never across the channels.
Index first_normalized_axis(Layer& layer) {
  const Shape input = layer.shape();
  const Index size = layer.settings.integer(0);
  Index axis = layer.rank() - 1;
  while (axis > 2 && element_count(std::span(input).subspan(axis)) != size) --axis;
  return axis;
}

ValueId stored_from_axis(Layer& layer, std::size_t array, Index axis) {
  const Shape input = layer.shape();
  return layer.builder.reshape(layer.builder.constant(layer.stored.arrays[array]),
                               Shape(input.begin() + axis, input.end()));
}

ValueId layer_norm(Layer& layer) {
  const Index axis = first_normalized_axis(layer);
  const float epsilon = layer.settings.real(1, kEpsilon);
  if (layer.stored.arrays.empty()) return layer.builder.add(Normalize{axis, epsilon}, {layer.input()});
  const ValueId scale = stored_from_axis(layer, 0, axis);
  return ridge::layer_norm(layer.builder, layer.input(), axis, epsilon, scale, stored_from_axis(layer, 1, axis));
}

ValueId rms_norm(Layer& layer) {
  const RmsNorm norm{first_normalized_axis(layer), layer.settings.real(1, kEpsilon)};
  const ValueId scale =
      layer.stored.arrays.empty() ? layer.builder.scalar_like(layer.input(), 1) : stored_from_axis(layer, 0, norm.axis);
  return layer.builder.elementwise(norm, {layer.input(), scale});
}

// A vector or a matrix is one channel.
Shape chosen_axes(const Layer& layer, bool across_channels, bool across_space) {
  Shape axes;
  for (Index axis = 1; axis < layer.rank(); ++axis) {
    if (axis == 1 && layer.rank() >= 4 ? across_channels : across_space) axes.push_back(axis);
  }
  return axes;
}

ValueId l2_normalize(Layer& layer) {
  enum EpsilonMode { caffe, pytorch, tensorflow };
  Settings& s = layer.settings;
  Builder& builder = layer.builder;
  const Index mode = s.integer(9);
  const float epsilon = s.real(2, 1e-4F);
  if (mode < caffe || mode > tensorflow) fail("its epsilon mode {} is not supported", mode);
  if (!s.flag(0) && !s.flag(4, true)) fail("it is neither across the channels nor across space");
  const Constant& scales = layer.stored.arrays[0];
  if (s.flag(1) && scales.size() != 1) fail("its channels share a scale, and it has {}", scales.size());

  const Shape axes = chosen_axes(layer, s.flag(4, true), s.flag(0));
  ValueId length = reduce(builder, Reduce::sum, power(builder, layer.input(), 2), axes, true);
  if (mode != pytorch) length = builder.with_scalar(mode == caffe ? Binary::add : Binary::max, length, epsilon);
  length = builder.add(Unary{Unary::sqrt}, {length});
  if (mode == pytorch) length = builder.with_scalar(Binary::max, length, epsilon);
  return builder.per_channel(Binary::multiply, builder.binary(Binary::divide, layer.input(), length), scales);
}

ValueId mean_variance_norm(Layer& layer) {
  Builder& builder = layer.builder;
  const Shape axes = chosen_axes(layer, layer.settings.flag(1), true);
  const float epsilon = layer.settings.real(2, 1e-4F);
  const auto mean = [&](ValueId x) { return reduce(builder, Reduce::mean, x, axes, true); };
  const ValueId centred = builder.binary(Binary::subtract, layer.input(), mean(layer.input()));
  if (!layer.settings.flag(0)) return centred;
  const ValueId deviation = builder.add(Unary{Unary::sqrt}, {mean(power(builder, centred, 2))});
  return builder.binary(Binary::divide, centred, builder.with_scalar(Binary::add, deviation, epsilon));
}

ValueId local_response_norm(Layer& layer) {
  Settings& s = layer.settings;
  Builder& builder = layer.builder;
  const Lrn lrn{s.integer(1, 5), s.real(2, 1), s.real(3, 0.75F), s.real(4, 1)};
  if (s.integer(0) == 0) return builder.add(lrn, {layer.input()});
  if (s.integer(0) != 1) fail("its region type {} is not supported", s.integer(0));
  const Slide around{lrn.size, 1, 1, lrn.size / 2, (lrn.size - 1) / 2};
  ValueId energy = builder.add(Pool{Pool::average, {around, around}, true}, {power(builder, layer.input(), 2)});
  energy = builder.with_scalar(Binary::add, builder.with_scalar(Binary::multiply, energy, lrn.alpha), lrn.bias);
  return builder.binary(Binary::multiply, layer.input(), power(builder, energy, -lrn.beta));
}

ValueId softmax(Layer& layer) {
  const Index axis = layer.settings.integer(0);
  if (!layer.settings.flag(1) && axis != 0) fail("it is too old for ncnn, which changed its axis since");
  return layer.builder.add(Softmax{layer.axis(axis)}, {layer.input()});
}

}  // namespace

LayerTable norm_layers() {
  return {
      {"BatchNorm", batch_norm},
      {"GroupNorm",
       +[](Layer& l) { return norm_in_groups(l, l.settings.integer(0, 1), l.settings.real(2, kEpsilon)); }},
      {"InstanceNorm", instance_norm},
      {"LRN", local_response_norm},
      {"LayerNorm", layer_norm},
      {"MVN", mean_variance_norm},
      {"Normalize", l2_normalize},
      {"RMSNorm", rms_norm},
      {"Softmax", softmax},
  };
}

}  // namespace ridge::ncnn
