// The decompositions put the depth into the batch. They move values channels-last, since that is how fast kernels take
// images, and a plan then makes views of the transpositions around them.
#include "kernels/ops/spatial/volumes.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"
#include "kernels/ops/movement/pad.h"
#include "kernels/ops/movement/slice.h"
#include "support/error.h"

namespace ridge {
namespace {

// `on_planes` slides over the height and the width. `on_depth` is the same kind of operator, on an image of one column.
template <class Operator>
Shape volume_output(Shapes inputs, const Operator& on_planes, const Operator& on_depth) {
  const Shape& input = only_input(inputs);
  if (input.size() != 5)
    fail("it needs batch, channels, depth, height and width, and its input is {}", shape_text(input));
  const Shape planes = {input[0], input[1], input[3], input[4]};
  const Shape columns = {input[0], input[1], input[2], 1};
  Shape output = on_planes.output_shape({&planes, 1});
  output.insert(output.begin() + 2, on_depth.output_shape({&columns, 1})[2]);
  return output;
}

std::string with_depth_text(const std::string& plane, const Slide& depth) {
  std::string text = fmt::format("{} depth: kernel={}", plane, depth.kernel);
  if (depth.stride > 1) text += fmt::format(" stride={}", depth.stride);
  if (depth.dilation > 1) text += fmt::format(" dilation={}", depth.dilation);
  if (depth.pad_before + depth.pad_after > 0) text += fmt::format(" pad={},{}", depth.pad_before, depth.pad_after);
  return text;
}

Shape with_depth_taps(Shape weights, const Slide& depth) {
  weights.insert(weights.begin() + 2, depth.kernel);
  return weights;
}

// A volume as voxels is [batch, depth, height, width, channels], and an image as pixels lacks the depth.
Term volume_as_voxels(const Term& volume) { return transpose(volume, {0, 2, 3, 4, 1}); }
Term image_as_pixels(const Term& image) { return transpose(image, {0, 2, 3, 1}); }
Term pixels_as_image(const Term& pixels) { return transpose(pixels, {0, 3, 1, 2}); }

Term pixels_as_volume(const Term& pixels, const Shape& shape) {
  return transpose(reshape(pixels, {shape[0], shape[2], shape[3], shape[4], shape[1]}), {0, 4, 1, 2, 3});
}

// For each tap of a slide along the depth, the planes that it reads for `outputs` outputs. Each is an image of
// [batch, channels / groups, outputs, height * width * groups], so joining their channels keeps the groups apart.
std::vector<Term> planes_under_taps(const Term& volume, const Slide& depth, Index outputs, Index groups) {
  const Shape shape = volume.shape();
  const Index before = std::max(-depth.source(0), Index{0});
  const Index after = std::max(depth.source(outputs - 1) + depth.span() - shape[2], Index{0});
  Term pixels = reshape(volume_as_voxels(volume), {shape[0], shape[2], -1, shape[1] / groups});
  if (before + after > 0) pixels = pixels.apply(Pad{{0, before, 0, 0}, {0, after, 0, 0}});
  const Term all = pixels_as_image(pixels);
  std::vector<Term> taps;
  for (Index tap = 0; tap < depth.kernel; ++tap) {
    const Slice read{2, before + depth.source(0, tap), outputs, depth.stride};
    taps.push_back(outputs == all.shape()[2] ? all : all.apply(read));
  }
  return taps;
}

// Such planes of `volume` as images of its height and width, with the depth in the batch.
Term planes_as_batch(const Term& planes, const Shape& volume) {
  const Index images = volume[0] * planes.shape()[2];
  return pixels_as_image(reshape(image_as_pixels(planes), {images, volume[3], volume[4], -1}));
}

// Makes `rows` rows of `size` values from the rows of a constant, on demand. A row whose source is negative is zeros.
template <class SourceRow>
Constant picked_rows(const Constant& whole, Index rows, Index size, SourceRow source_row) {
  const auto held = std::make_shared<std::vector<float>>();
  return Constant({rows, size}, [=](Index first, std::span<float> values) {
    if (held->empty()) *held = whole.values();
    for (float& value : values) {
      const Index row = source_row(first / size);
      value = row < 0 ? 0 : (*held)[row * size + first % size];
      ++first;
    }
  });
}

// One group for each input channel is quick only with one tap in it, so each tap gets a convolution of its own.
Term sum_over_depth_taps(const Conv& plane, Terms taps, Terms inputs) {
  const Shape shape = inputs[0].shape();
  const Constant weights = inputs[1].if_constant().value();
  const Shape filters = plane.weight_shape(shape);
  const Index count = std::ssize(taps);
  const auto convolved = [&](Index tap) {
    const Constant own =
        picked_rows(weights, plane.channels, filters[2] * filters[3], [=](Index row) { return row * count + tap; });
    std::vector operands = {inputs[0].constant(own.reshaped(filters))};
    if (tap == 0 && inputs.size() > 2) operands.push_back(inputs[2]);
    return planes_as_batch(taps[tap], shape).apply(plane, operands);
  };
  Term sum = convolved(0);
  for (Index tap = 1; tap < count; ++tap) sum = convolved(tap) + sum;
  return sum;
}

}  // namespace

Shape Conv3d::output_shape(Shapes inputs) const {
  return volume_output(inputs, plane, Conv{1, Window{depth, Slide{}}});
}

std::string Conv3d::attributes() const { return with_depth_text(plane.attributes(), depth); }

Shape Conv3d::weight_shape(const Shape& input) const { return with_depth_taps(plane.weight_shape(input), depth); }

Index Conv3d::macs(Shapes inputs, const Shape& output) const { return plane.macs(inputs, output) * depth.kernel; }

// The depth's taps go into the channels of one Conv.
std::optional<Term> Conv3d::decompose(Terms inputs) const {
  const Shape shape = inputs[0].shape();
  const Shape output = output_shape({&shape, 1});
  const Constant weights = inputs[1].if_constant().value();
  const Index group_size = shape[1] / plane.groups;
  const auto convolved = [&](const Term& images, const Conv& conv, const Constant& filters) {
    std::vector operands = {images.constant(filters.reshaped(conv.weight_shape(images.shape())))};
    if (inputs.size() > 2) operands.push_back(inputs[2]);
    return images.apply(conv, operands);
  };
  if (plane.window == Window{}) {  // each plane can be one row of an image
    const Term image = reshape(inputs[0], {shape[0], shape[1], shape[2], -1});
    return reshape(convolved(image, {plane.channels, Window{depth, Slide{}}, plane.groups}, weights), output);
  }
  const std::vector<Term> taps = planes_under_taps(inputs[0], depth, output[2], plane.groups);
  if (group_size == 1 && plane.groups > 1) {
    return pixels_as_volume(image_as_pixels(sum_over_depth_taps(plane, taps, inputs)), output);
  }
  const Term images = planes_as_batch(concatenate(taps, 1), shape);
  return pixels_as_volume(image_as_pixels(convolved(images, plane, weights.permuted({0, 2, 1, 3, 4}))), output);
}

Shape Deconv3d::output_shape(Shapes inputs) const {
  return volume_output(inputs, plane, Deconv{1, Window{depth, Slide{}}, 1, {extra, 0}});
}

std::string Deconv3d::attributes() const {
  return with_depth_text(plane.attributes(), depth) + (extra > 0 ? fmt::format(" extra={}", extra) : "");
}

Shape Deconv3d::weight_shape(const Shape& input) const { return with_depth_taps(plane.weight_shape(input), depth); }

Index Deconv3d::macs(Shapes inputs, const Shape& /*output*/) const {
  return element_count(inputs[0]) / inputs[0][1] * element_count(weight_shape(inputs[0]));
}

// Before padding is cropped, output plane `stride * q + phase` sums the input planes from q - reach to q. Those go into
// the input channels of one Deconv, and the phases into its output channels.
std::optional<Term> Deconv3d::decompose(Terms inputs) const {
  const Shape shape = inputs[0].shape();
  const Shape output = output_shape({&shape, 1});
  const Index phases = depth.stride;
  const Index reach = (depth.span() - 1) / phases;
  const Range blocks{depth.pad_before / phases, divide_up(depth.pad_before + output[2], phases)};  // the values of q
  const Slide gathering{.kernel = reach + 1, .pad_before = reach - blocks.begin};
  const Term images =
      planes_as_batch(concatenate(planes_under_taps(inputs[0], gathering, blocks.size(), plane.groups), 1), shape);

  // Its filters are [group, phase, channel], and their inputs [gathering tap, channel].
  Deconv phased = plane;
  phased.channels *= phases;
  const Index channels = plane.channels / plane.groups;
  const Index group_size = shape[1] / plane.groups;
  const auto channel_of = [=](Index filter) { return filter / (phases * channels) * channels + filter % channels; };
  const auto source_taps = [=, own = depth](Index row) -> Index {
    const Index filter = row / group_size / (reach + 1);
    const Index distance = (reach - row / group_size % (reach + 1)) * phases + filter / channels % phases;
    if (distance % own.dilation != 0 || distance >= own.span()) return -1;
    return (channel_of(filter) * group_size + row % group_size) * own.kernel + distance / own.dilation;
  };
  const Shape filters = phased.weight_shape(images.shape());
  const Constant weights =
      picked_rows(inputs[1].if_constant().value(), filters[0] * filters[1], filters[2] * filters[3], source_taps);
  std::vector operands = {images.constant(weights.reshaped(filters))};
  if (inputs.size() > 2) {
    const Constant bias = picked_rows(inputs[2].if_constant().value(), filters[0], 1, channel_of);
    operands.push_back(images.constant(bias.reshaped({filters[0]})));
  }

  const Term pixels = image_as_pixels(images.apply(phased, operands));
  const Term parts = reshape(pixels, {shape[0], blocks.size(), -1, plane.groups, phases, channels});
  const Term whole = reshape(transpose(parts, {0, 3, 5, 1, 4, 2}), {shape[0], output[1], -1, output[3], output[4]});
  const Index cropped = depth.pad_before % phases;
  return slice(whole, 2, {cropped, cropped + output[2]});
}

Shape Pool3d::output_shape(Shapes inputs) const {
  return volume_output(inputs, plane, Pool{plane.kind, Window{depth, Slide{}}});
}

std::string Pool3d::attributes() const {
  return with_depth_text(plane.attributes(), depth) + (overhang > 0 ? fmt::format(" overhang={}", overhang) : "");
}

Index Pool3d::operations(Shapes inputs, const Shape& output) const {
  return plane.operations(inputs, output) * depth.kernel;
}

// It pools the planes and then the depth. An average's divisor has a factor from each axis, so that is exact too.
std::optional<Term> Pool3d::decompose(Terms inputs) const {
  const Shape shape = inputs[0].shape();
  Term pixels = volume_as_voxels(inputs[0]);
  const auto pool_as = [&](const Shape& images, const Pool& pool) {
    if (pool.window != Window{}) pixels = image_as_pixels(pixels_as_image(reshape(pixels, images)).apply(pool));
  };
  pool_as({-1, shape[3], shape[4], shape[1]}, plane);
  pool_as({shape[0], shape[2], -1, shape[1]}, {plane.kind, Window{depth, Slide{}}, plane.count_padding, {overhang, 0}});
  return pixels_as_volume(pixels, output_shape({&shape, 1}));
}

}  // namespace ridge
