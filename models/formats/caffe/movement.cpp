// The layers that move or resample values.
#include <algorithm>
#include <numeric>

#include "graphs/ir/decompositions.h"
#include "models/formats/caffe/layers.h"
#include "models/formats/common/nearest_resize.h"
#include "support/error.h"

namespace ridge::caffe {
namespace {

Outputs concat(Layer& layer) {
  const schema::Concat& s = layer.message.concat_param();
  const Index axis = layer.inner_axis(s.has_concat_dim() ? Index{s.concat_dim()} : s.axis());
  return {layer.builder.add(Concat{axis}, layer.inputs)};
}

Outputs copies(Layer& layer) {
  Outputs outputs(layer.message.top_size(), layer.only_input());
  return outputs;
}

Outputs pieces(Layer& layer) {
  const schema::Slice& s = layer.message.slice_param();
  const Index axis = layer.inner_axis(s.has_slice_dim() ? Index{s.slice_dim()} : s.axis());
  Shape sizes(s.slice_point().begin(), s.slice_point().end());
  sizes.push_back(layer.shape()[axis]);
  std::adjacent_difference(sizes.begin(), sizes.end(), sizes.begin());
  if (s.slice_point().empty()) sizes = equal_parts(sizes[0], layer.message.top_size());
  return split_axis(layer.builder, layer.only_input(), axis, sizes);
}

Outputs crop(Layer& layer) {
  layer.expect_inputs(2, 2);
  const schema::Crop& s = layer.message.crop_param();
  const Shape wanted = layer.builder.shape(layer.inputs[1]);
  const Index first = normal_axis(s.axis(), layer.rank());
  if (std::ssize(wanted) != layer.rank()) {
    fail("its inputs of {} and {} do not match", shape_text(layer.shape()), shape_text(wanted));
  }
  Shape offsets(s.offset().begin(), s.offset().end());
  if (offsets.size() <= 1) offsets.resize(layer.rank() - first, offsets.empty() ? 0 : s.offset(0));
  if (std::ssize(offsets) != layer.rank() - first) fail("it needs one offset, or one for each axis that it crops");
  ValueId x = layer.inputs[0];
  for (Index axis = first; axis < layer.rank(); ++axis) {
    if (offsets[axis - first] == 0 && wanted[axis] == layer.shape()[axis]) continue;
    x = layer.builder.add(Slice{layer.inner_axis(axis), offsets[axis - first], wanted[axis]}, {x});
  }
  return {x};
}

Outputs flatten(Layer& layer) {
  const schema::Flatten& s = layer.message.flatten_param();
  const Range axes{normal_axis(s.axis(), layer.rank()), normal_axis(s.end_axis(), layer.rank()) + 1};
  return {join_axes(layer.builder, layer.only_input(), axes)};
}

Outputs reshape(Layer& layer) {
  const schema::Reshape& s = layer.message.reshape_param();
  const Index first = s.axis() < 0 ? layer.rank() + s.axis() + 1 : s.axis();
  const Range axes{first, s.num_axes() == -1 ? layer.rank() : first + s.num_axes()};
  const Shape sizes(s.shape().dim().begin(), s.shape().dim().end());
  return {reshape_axes(layer.builder, layer.only_input(), axes, sizes, layer.batch)};
}

// The axes that it leaves out follow, in their own order.
Outputs permute(Layer& layer) {
  if (!layer.message.has_permute_param()) layer.expect_text();
  const auto& listed = layer.message.permute_param().order();
  Shape order(listed.begin(), listed.end());
  for (Index axis = 0; axis < layer.rank(); ++axis) {
    if (std::ranges::count(order, axis) == 0) order.push_back(axis);
  }
  if (!order.empty() && order[0] != 0) layer.inner_axis(0);
  return {transpose(layer.builder, layer.only_input(), order)};
}

Outputs shuffle(Layer& layer) {
  layer.expect_text();
  return {layer.builder.add(Shuffle{layer.message.shuffle_channel_param().group()}, {layer.only_input()})};
}

Outputs repeat(Layer& layer) {
  Shape repeats(layer.rank(), 1);
  repeats[layer.inner_axis(layer.message.tile_param().axis())] = layer.message.tile_param().tiles();
  return {tile(layer.builder, layer.only_input(), repeats)};
}

// DeepLab's bilinear resizing. Its factors apply to the gaps between pixels, and its padding can only crop.
Outputs interp(Layer& layer) {
  layer.expect_text();
  layer.expect_inputs(1, 2);
  const schema::Interp& s = layer.message.interp_param();
  if (s.pad_beg() > 0 || s.pad_end() > 0) fail("its pad_beg and pad_end cannot be positive");
  if (s.zoom_factor() < 1 || s.shrink_factor() < 1) fail("its factors must be positive");
  Builder& builder = layer.builder;
  const ValueId x = pad(builder, layer.inputs[0], {0, 0, s.pad_beg(), s.pad_beg()}, {0, 0, s.pad_end(), s.pad_end()});
  const ImageShape input = image_shape(builder.shape(x));
  const auto scaled = [&](Index size) { return (size - 1) / s.shrink_factor() * s.zoom_factor() + 1; };
  std::array<Index, 2> size = {scaled(input.height), scaled(input.width)};
  if (layer.inputs.size() == 2) {
    const ImageShape like = image_shape(builder.shape(layer.inputs[1]));
    size = {like.height, like.width};
  } else if (s.has_zoom_factor() == s.has_shrink_factor() && (s.has_height() || !s.has_zoom_factor())) {
    size = {s.height(), s.width()};
  }
  const std::array axes = {Resize::align_corners(input.height, size[0]), Resize::align_corners(input.width, size[1])};
  return {builder.add(Resize{Resize::linear, axes}, {x})};
}

// As the YOLO forks have it. SegNet's layer of this name takes a mask too.
Outputs upsample(Layer& layer) {
  layer.expect_text();
  const ValueId x = layer.only_input();
  const float scale = layer.message.upsample_param().scale();
  const ImageShape input = image_shape(layer.shape());
  return {resample_nearest(layer.builder, x,
                           {scaled_by_factor(input.height, scale), scaled_by_factor(input.width, scale)})};
}

}  // namespace

LayerTable movement_layers() {
  return {{"concat", concat},   {"crop", crop},       {"flatten", flatten},        {"interp", interp},
          {"permute", permute}, {"reshape", reshape}, {"shufflechannel", shuffle}, {"slice", pieces},
          {"split", copies},    {"tile", repeat},     {"upsample", upsample}};
}

}  // namespace ridge::caffe
