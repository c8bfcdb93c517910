#include <algorithm>

#include "graphs/ir/decompositions.h"
#include "models/formats/channels_last/layer.h"
#include "models/formats/common/nearest_resize.h"
#include "support/error.h"

namespace ridge::channels_last {
namespace {

constexpr Index kImageRank = 4;
constexpr Index kVolumeRank = 5;

bool is_channels_first(const Layer& layer) {
  const std::string space = layer.rank(0) == kVolumeRank ? "DHW" : "HW";
  const std::string last = "N" + space + "C";
  const std::string format = layer.settings.word("data_format", last);
  if (format != last && format != "NC" + space) fail("the data format {} is not supported", format);
  return format != last;
}

// The first input as Ridge's operators on images, or on volumes, take it.
ValueId image(const Layer& layer, Index rank = kImageRank) {
  if (layer.rank(0) != rank) {
    fail("it needs {}, and its input is {}", rank == kImageRank ? "an image" : "a volume", shape_text(layer.shape(0)));
  }
  return is_channels_first(layer) ? layer.in_file_order(0) : layer.network.transposed(layer.input(0), rank);
}

OneResult of_image(const std::function<ValueId(Layer&)>& function) {
  return [function](Layer& layer) {
    const ValueId result = function(layer);
    return Operand{result, is_channels_first(layer) ? 0 : layer.rank(0)};
  };
}

// The spatial axes' part of a setting that has `each` entries for every axis, and `idle` for the other two.
Shape spatial(const Layer& layer, const std::string& name, Index each = 1, Index idle = 1) {
  const Index count = layer.rank(0) * each;
  Shape rest = layer.settings.list(name, Shape(count, idle));
  if (std::ssize(rest) != count) fail("its {} has {} entries, and not {}", name, rest.size(), count);
  const auto first = rest.begin() + (is_channels_first(layer) ? 2 : 1) * each;
  Shape found(first, first + count - 2 * each);
  rest.erase(first, first + count - 2 * each);
  if (rest != Shape(2 * each, idle)) fail("{} across the batch or the channels is not supported", name);
  return found;
}

Slide read_slide(const Layer& layer, int axis, Index kernel, Index input_size) {
  Slide slide{kernel, spatial(layer, "strides")[axis], spatial(layer, "dilations")[axis]};
  const std::string padding = layer.settings.word("padding");
  const Shape amounts = spatial(layer, "explicit_paddings", 2, 0);
  if (padding != "EXPLICIT" && amounts != Shape(amounts.size()))
    fail("it has explicit_paddings, and its padding is {}", padding);
  if (padding == "SAME") return slide.padded_same(input_size);
  if (padding == "EXPLICIT") {
    slide.pad_before = amounts[2 * axis];
    slide.pad_after = amounts[2 * axis + 1];
  } else if (padding != "VALID") {
    fail("the padding '{}' is not supported", padding);
  }
  slide.check();
  return slide;
}

// The filter as [outputs, inputs, taps...], from one whose axes are named by the letters of `layout`.
Constant read_filter(const Layer& layer, const std::string& layout) {
  const Constant stored = layer.constant(1);
  if (stored.shape().size() != layout.size()) {
    fail("its filter of {} does not have {} axes", shape_text(stored.shape()), layout.size());
  }
  Shape order;
  for (const char letter : {'O', 'I', 'D', 'H', 'W'}) {
    if (const std::size_t axis = layout.find(letter); axis != std::string::npos)
      order.push_back(static_cast<Index>(axis));
  }
  const Constant moved = stored.permuted(order);
  std::erase_if(order, [&](Index axis) { return stored.shape()[axis] == 1; });
  return std::ranges::is_sorted(order) ? stored.reshaped(moved.shape()) : moved;
}

// Zeros that a Pad has put around the image become the window's own padding. Returns the image without them.
ValueId absorb_padding(Layer& layer, Window& window) {
  const Operand x = layer.input(0);
  const Node* node = layer.builder.producer(x.value);
  const auto* zeros = node != nullptr ? std::get_if<Pad>(&node->op) : nullptr;
  if (zeros == nullptr || zeros->value != 0) return image(layer);
  const bool first = is_channels_first(layer);
  const auto amounts = [&](Index axis) {
    return std::pair(zeros->before[x.held_axis(axis)], zeros->after[x.held_axis(axis)]);
  };
  const std::pair<Index, Index> none;
  if (amounts(0) != none || amounts(first ? 1 : 3) != none) return image(layer);
  for (const int axis : {0, 1}) {
    const auto [before, after] = amounts(axis + (first ? 2 : 1));
    window[axis].pad_before += before;
    window[axis].pad_after += after;
  }
  layer.inputs[0] = x.with(node->inputs[0]);
  return image(layer);
}

// Inputs 3 to 6 are the block and paddings of the SpaceToBatchND, and the block and crops of the BatchToSpaceND.
ValueId dilate(Layer& layer, ValueId x, Window& window) {
  const Shape block = layer.integers(3);
  const Shape paddings = layer.integers(4);
  const Shape crops = layer.integers(6);
  if (layer.integers(5) != block) fail("the blocks before and after it differ");
  if (block.size() != 2 || paddings.size() != 4 || crops.size() != 4) fail("its blocks are not those of an image");
  for (const int axis : {0, 1}) {
    const Index before = paddings[2 * axis] - crops[2 * axis];
    const Index after = paddings[2 * axis + 1] - crops[2 * axis + 1];
    const Index none = 0;
    window[axis] = {window[axis].kernel, 1, block[axis], std::max(before, none), std::max(after, none)};
    x = slice(layer.builder, x, 2 + axis, std::max(-before, none), after < 0 ? after : kMaxElements);
  }
  return x;
}

ValueId convolve(Layer& layer, const Constant& filter, Index groups) {
  const Shape input = layer.builder.shape(image(layer));
  const Shape& size = filter.shape();
  Window window = {read_slide(layer, 0, size[2], input[2]), read_slide(layer, 1, size[3], input[3])};
  const ValueId x = layer.has(3) ? dilate(layer, image(layer), window) : absorb_padding(layer, window);
  return layer.builder.add(Conv{size[0], window, groups}, {x}, layer.parameters(filter));
}

Index count_groups(const Constant& filter, Index channels) {
  if (channels % filter.shape()[1] != 0) {
    fail("its filter takes {} channels, and its input has {}", filter.shape()[1], channels);
  }
  return channels / filter.shape()[1];
}

ValueId convolution(Layer& layer) {
  const Constant filter = read_filter(layer, layer.settings.word("filter_format", "HWIO"));
  return convolve(layer, filter, count_groups(filter, layer.builder.shape(image(layer))[1]));
}

ValueId volume_convolution(Layer& layer) {
  const ValueId x = image(layer, kVolumeRank);
  const Shape input = layer.builder.shape(x);
  const Constant filter = read_filter(layer, "DHWIO");
  const auto slide = [&](int axis) { return read_slide(layer, axis, filter.shape()[2 + axis], input[2 + axis]); };
  const Conv plane{filter.shape()[0], {slide(1), slide(2)}, count_groups(filter, input[1])};
  return layer.builder.add(Conv3d{plane, slide(0)}, {x}, layer.parameters(filter));
}

// TensorFlow's filter is [height, width, channels, multiplier], and TFLite's the same values as [1, height, width,
// all].
ValueId depthwise_convolution(Layer& layer) {
  const Index channels = layer.builder.shape(image(layer))[1];
  const Shape size = layer.shape(1);
  if (layer.settings.word("filter_format") == "OHWI") return convolve(layer, read_filter(layer, "IHWO"), channels);
  if (size.size() != 4 || size[2] != channels)
    fail("its filter of {} is not for {} channels", shape_text(size), channels);
  const Constant filter = layer.constant(1).reshaped({size[0], size[1], 1, size[2] * size[3]});
  return convolve(layer, filter.permuted({3, 2, 0, 1}), channels);
}

// The transpose of the convolution that would take an image of the given size to this layer's input.
ValueId undo_convolution(Layer& layer, Index rank, const Shape& wanted, bool from_shape) {
  const ValueId x = image(layer, rank);
  if (std::ssize(wanted) != rank) fail("its output does not have {} axes", rank);
  const Constant filter =
      read_filter(layer, rank == kVolumeRank ? "DHWOI" : layer.settings.word("filter_format", "HWOI"));
  std::vector<Slide> slides;
  Shape extra;
  for (int axis = 0; axis < rank - 2; ++axis) {
    const Index input = layer.builder.shape(x)[2 + axis];
    Index size = wanted[axis + (is_channels_first(layer) ? 2 : 1)];
    const Slide slide = read_slide(layer, axis, filter.shape()[2 + axis], size);
    if (layer.network.resizing.image && !from_shape) {
      size += (input - slide.output_size(size)) * slide.stride;
    }
    if (slide.output_size(size) != input) fail("an input of size {} cannot give an output of size {}", input, size);
    slides.push_back(slide);
    extra.push_back(slide.unused_positions(size));
  }
  const Deconv plane{filter.shape()[0], {slides.end()[-2], slides.back()}, 1, {extra.end()[-2], extra.back()}};
  const Op op = rank == kVolumeRank ? Op(Deconv3d{plane, slides[0], extra[0]}) : Op(plane);
  return layer.builder.add(op, {x}, layer.parameters(filter));
}

// Its inputs are the size of its output, the filter, the image and any bias.
OneResult transposed_convolution(Index rank) {
  return of_image([rank](Layer& layer) {
    const Shape wanted = layer.integers(0);
    const bool from_shape = layer.input(0).from_shape;
    layer.inputs[0] = layer.input(2);
    layer.inputs.erase(layer.inputs.begin() + 2);
    return undo_convolution(layer, rank, wanted, from_shape);
  });
}

// MediaPipe's takes the inputs of a convolution.
ValueId transposed_convolution_with_bias(Layer& layer) {
  return undo_convolution(layer, kImageRank, layer.settings.list("output_shape"), false);
}

ValueId pool(Layer& layer, Pool::Kind kind) {
  const ValueId x = image(layer);
  const Shape input = layer.builder.shape(x);
  const Shape kernel = spatial(layer, "ksize");
  const Window window = {read_slide(layer, 0, kernel[0], input[2]), read_slide(layer, 1, kernel[1], input[3])};
  // A converter writes global pooling as a window of the size that the image then had.
  const auto gives_one = [&](int axis) {
    return Range{0, window[axis].stride}.contains(input[2 + axis] - kernel[axis]);
  };
  if (layer.settings.flag("global") && !(gives_one(0) && gives_one(1))) return layer.builder.global_pool(kind, x);
  return layer.builder.add(Pool{kind, window}, {x});
}

ValueId volume_pool(Layer& layer, Pool::Kind kind) {
  const ValueId x = image(layer, kVolumeRank);
  const Shape input = layer.builder.shape(x);
  const Shape kernel = spatial(layer, "ksize");
  const auto slide = [&](int axis) { return read_slide(layer, axis, kernel[axis], input[2 + axis]); };
  return layer.builder.add(Pool3d{{kind, {slide(1), slide(2)}}, slide(0)}, {x});
}

ValueId batch_norm(Layer& layer) {
  Builder& builder = layer.builder;
  ValueId x = image(layer);
  const float epsilon = layer.settings.real("epsilon", 1e-4F);
  const auto by_channel = [&](std::size_t i) { return builder.reshape(layer.in_file_order(i), {-1, 1, 1}); };
  if (layer.settings.flag("is_training", true)) {  // the statistics are the batch's own: Keras writes layer norm so
    layer.inputs.resize(3);
    if (const ImageShape size(builder.shape(x)); size.batch == 1) {
      return builder.elementwise(GroupNorm{size.channels, epsilon}, {x, by_channel(1), by_channel(2)});
    }
    x = builder.add(Normalize{1, epsilon}, {transpose(builder, x, {1, 0, 2, 3})});
    x = transpose(builder, x, {1, 0, 2, 3});
  } else if (std::ranges::none_of(layer.present(1, 5), &Operand::varies)) {
    return builder.batch_norm(x, {layer.constant(1), layer.constant(2), layer.constant(3), layer.constant(4), epsilon});
  } else {
    const ValueId deviation = power(builder, builder.with_scalar(Binary::add, by_channel(4), epsilon), 0.5F);
    x = builder.binary(Binary::divide, builder.binary(Binary::subtract, x, by_channel(3)), deviation);
  }
  x = builder.binary(Binary::multiply, x, by_channel(1));
  return builder.binary(Binary::add, x, by_channel(2));
}

// Its alpha multiplies the sum, where Ridge's multiplies the mean.
ValueId local_response(Layer& layer) {
  const Settings& settings = layer.settings;
  const Index size = 2 * std::clamp(settings.integer("depth_radius", 5), Index{-1}, kMaxElements) + 1;
  const float alpha = settings.real("alpha", 1) * static_cast<float>(size);
  return layer.builder.add(Lrn{size, alpha, settings.real("beta", 0.5F), settings.real("bias", 1)}, {image(layer)});
}

// A Resize takes only real numbers, and a map of classes is integers.
ValueId take_nearest(Builder& builder, ValueId x, const NearestRule& rule, const Shape& size) {
  for (const int axis : {0, 1}) {
    const Index from = builder.shape(x)[2 + axis];
    const Index to = size[axis];
    x = gather(builder, x, 2 + axis, nearest_indices(rule(from, to), to, from), {to});
  }
  return x;
}

OneResult resize(Filter::Kind kind) {
  return of_image([kind](Layer& layer) {
    const ValueId x = image(layer);
    const Shape size = layer.integers(1);
    if (size.size() != 2) fail("its size is not a height and a width");
    check_shape(size);
    const bool corners = layer.settings.flag("align_corners");
    const bool centres = layer.settings.flag("half_pixel_centers");
    if (corners && centres) fail("it has both align_corners and half_pixel_centers");
    std::array<Resize::Axis, 2> axes;
    for (const int axis : {0, 1}) {
      const Index from = layer.builder.shape(x)[2 + axis];
      axes[axis] = corners ? Resize::align_corners(from, size[axis]) : Resize::half_pixel(from, size[axis]);
      if (!centres) axes[axis].offset = 0;
      if (kind == Filter::nearest && (corners || centres)) axes[axis].offset += 0.5;
    }
    if (kind != Filter::nearest) {
      return resize_image(layer.builder, x, axes,
                          {.kind = kind, .cubic_slope = centres ? -0.5 : -0.75, .exclude_outside = centres});
    }
    const bool fixed_point = layer.settings.flag("fixed_point") && !corners && !centres;
    const NearestRule rule = fixed_point ? nearest_by_fixed_point_ratio : nearest_by_ratio(corners, centres);
    const Shape input = layer.builder.shape(x);
    if (is_integral(layer.type(0))) return take_nearest(layer.builder, x, rule, size);
    return resample_nearest(layer.builder, x, {{axes[0], rule(input[2], size[0])}, {axes[1], rule(input[3], size[1])}});
  });
}

Operator by_blocks(decltype(depth_to_space)* rearrange) {
  return of_image([rearrange](Layer& layer) {
    return rearrange(layer.builder, image(layer), layer.settings.integer("block_size"), true);
  });
}

}  // namespace

Operators image_operators() {
  return {
      {"AvgPool", in_f32(of_image([](Layer& layer) { return pool(layer, Pool::average); }))},
      {"AvgPool3D", of_image([](Layer& layer) { return volume_pool(layer, Pool::average); })},
      {"Conv2D", in_f32(of_image(convolution), {0, 1})},
      {"Conv2DBackpropInput", in_f32(transposed_convolution(kImageRank), {1, 2})},
      {"Conv3D", of_image(volume_convolution)},
      {"Conv3DBackpropInputV2", transposed_convolution(kVolumeRank)},
      {"Convolution2DTransposeBias", in_f32(of_image(transposed_convolution_with_bias), {0, 1})},
      {"DepthToSpace", by_blocks(depth_to_space)},
      {"DepthwiseConv2dNative", in_f32(of_image(depthwise_convolution), {0, 1})},
      {"FusedBatchNorm", of_image(batch_norm)},
      {"FusedBatchNormV2", of_image(batch_norm)},
      {"FusedBatchNormV3", of_image(batch_norm)},
      {"LRN", of_image(local_response)},
      {"MaxPool", in_f32(of_image([](Layer& layer) { return pool(layer, Pool::max); }))},
      {"MaxPool3D", of_image([](Layer& layer) { return volume_pool(layer, Pool::max); })},
      {"ResizeBicubic", in_f32(resize(Filter::cubic))},
      {"ResizeBilinear", in_f32(resize(Filter::linear))},
      {"ResizeNearestNeighbor", resize(Filter::nearest)},
      {"SpaceToDepth", by_blocks(space_to_depth)},
  };
}

}  // namespace ridge::channels_last
