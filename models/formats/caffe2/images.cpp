// The operators that know a tensor's channels, height and width.
#include <algorithm>

#include "graphs/ir/decompositions.h"
#include "models/formats/caffe2/operators.h"
#include "models/formats/common/group_norm.h"
#include "models/formats/common/nearest_resize.h"
#include "models/formats/common/pooling.h"
#include "support/error.h"

namespace ridge::caffe2 {
namespace {

using caffe::image_shape;

// The values of the argument legacy_pad.
constexpr Index kExplicit = 0;
constexpr Index kValid = 1;
constexpr Index kSame = 2;
constexpr Index kAsCaffe = 3;

// A setting is the list NAMEs, or else NAME for all sides, or else NAME_h and NAME_w and the like. Caffe2 takes the
// first of these that is whole and ignores the rest, so an argument that says otherwise is refused.
Shape by_side(Arguments& arguments, const std::string& name, std::string_view sides, Shape values) {
  const auto side_name = [&](char side) { return name + "_" + side; };
  if (arguments.has(name + "s")) {
    values = arguments.integers(name + "s");
  } else if (arguments.has(name)) {
    std::ranges::fill(values, arguments.integer(name));
  } else if (std::ranges::all_of(sides, [&](char side) { return arguments.has(side_name(side)); })) {
    std::ranges::transform(sides, values.begin(), [&](char side) { return arguments.integer(side_name(side)); });
  }
  if (values.size() != sides.size()) fail("its {}s are not those of an image", name);
  for (std::size_t i = 0; i < sides.size(); ++i) {
    for (const std::string& other : {name, side_name(sides[i])}) {
      if (arguments.integer(other, values[i]) != values[i])
        fail("Caffe2 would ignore its argument '{}'; give each side once, as the list '{}s'", other, name);
    }
  }
  return values;
}

Shape padding_of(Operator& op) { return by_side(op.arguments, "pad", "tlbr", Shape(4)); }

Window explicit_window(Operator& op, const Shape& usual_kernel) {
  const Shape kernel = by_side(op.arguments, "kernel", "hw", usual_kernel);
  const Shape stride = by_side(op.arguments, "stride", "hw", {1, 1});
  const Shape dilation = by_side(op.arguments, "dilation", "hw", {1, 1});
  const Shape pad = padding_of(op);
  return {Slide{kernel[0], stride[0], dilation[0], pad[0], pad[2]},
          Slide{kernel[1], stride[1], dilation[1], pad[1], pad[3]}};
}

Slide padded(Slide slide, Index mode, Index size) {
  switch (mode) {
    case kExplicit: return slide;
    case kValid: return {slide.kernel, slide.stride, slide.dilation};
    case kSame: return slide.padded_same(size);
    case kAsCaffe:
      slide.pad_after = slide.pad_before;
      return slide.pad_before > 0 ? slide.padded_to_ceiling(size) : padded_to_full_ceiling(slide, size);
    default: fail("its legacy_pad of {} is not supported", mode);
  }
}

Window window_of(Operator& op, const Shape& usual_kernel) {
  const ImageShape input = image_shape(op.shape());
  const Window window = explicit_window(op, usual_kernel);
  const Index mode = op.arguments.integer("legacy_pad");
  return {padded(window[0], mode, input.height), padded(window[1], mode, input.width)};
}

Shape kernel_of(const Operator& op) {
  const Shape filters = op.shape(1);
  if (filters.size() != 4) fail("its filters are {}, and only those for an image are supported", shape_text(filters));
  return {filters[2], filters[3]};
}

Parameters with_bias(Operator& op, const Constant& weights) {
  op.arguments.get("no_bias");  // the inputs say as much
  return {weights, op.inputs.size() > 2 ? std::optional(op.constant(2)) : std::nullopt};
}

void check_filters(const Operator& op, const Shape& needed) {
  if (op.shape(1) == needed) return;
  fail("its filters are {}, and its input of {} needs {}", shape_text(op.shape(1)), shape_text(op.shape()),
       shape_text(needed));
}

Outputs convolution(Operator& op) {
  const Window window = window_of(op, kernel_of(op));
  const Conv conv{op.shape(1)[0], window, op.arguments.integer("group", 1)};
  output_shape(conv, std::vector<Shape>{op.shape()});
  check_filters(op, conv.weight_shape(op.shape()));
  return {op.builder.add(conv, {op.input()}, with_bias(op, op.constant(1)))};
}

Outputs deconvolution(Operator& op) {
  if (op.arguments.integer("legacy_pad") != kExplicit) fail("its legacy_pad is not supported");
  const Window window = explicit_window(op, kernel_of(op));
  const Shape extra = by_side(op.arguments, "adj", "hw", {0, 0});
  const Index groups = op.arguments.integer("group", 1);
  check_shape({groups, op.shape(1)[1]});
  const Deconv deconv{groups * op.shape(1)[1], window, groups, {extra[0], extra[1]}};
  output_shape(deconv, std::vector<Shape>{op.shape()});
  check_filters(op, {op.shape()[1], op.shape(1)[1], window[0].kernel, window[1].kernel});
  return {op.builder.add(deconv, {op.input()}, with_bias(op, caffe::deconv_filters(op.constant(1), groups)))};
}

template <Pool::Kind kKind>
Outputs pooling(Operator& op) {
  const Pool pool{kKind, window_of(op, {0, 0}), op.arguments.integer("count_include_pad") != 0};
  if (op.arguments.integer("global_pooling") != 0) return {op.builder.global_pool(kKind, op.input())};
  return {pool_with_empty_windows(op.builder, op.input(), pool)};
}

Outputs lrn(Operator& op) {
  Arguments& a = op.arguments;
  return {
      op.builder.add(Lrn{a.integer("size"), a.real("alpha", 0), a.real("beta", 0), a.real("bias", 1)}, {op.input()})};
}

Outputs batch_norm(Operator& op) {
  if (op.arguments.integer("is_test") == 0) fail("it is set for training: is_test is not 1");
  if (op.arguments.integer("spatial", 1) != 1) fail("its argument 'spatial' is not 1");
  Builder::BatchNorm norm{op.constant(1), op.constant(2), op.constant(3), op.constant(4),
                          op.arguments.real("epsilon", 1e-5F)};
  if (std::ranges::any_of(std::array{norm.shift, norm.mean, norm.variance}, &Constant::is_placeholder)) {
    norm.scale = Constant(norm.scale.shape());
  }
  return {op.builder.batch_norm(op.input(), norm)};
}

Outputs affine_channel(Operator& op) {
  const ValueId scaled = op.builder.per_channel(Binary::multiply, op.input(), op.constant(1));
  return {op.builder.per_channel(Binary::add, scaled, op.constant(2))};
}

Outputs norm_in_groups(Operator& op, Index groups) {
  const GroupNorm norm{groups, op.arguments.real("epsilon", 1e-5F)};
  return {affine_group_norm(op.builder, op.input(), norm, op.constant(1), op.constant(2))};
}

Outputs shuffle(Operator& op) {
  op.arguments.get("kernel");  // required by its base class, and unused
  return {op.builder.add(Shuffle{op.arguments.integer("group", 1)}, {op.input()})};
}

template <Resize::Kind kKind>
Outputs resize(Operator& op) {
  std::vector<float> scales = {op.arguments.real("height_scale", 1), op.arguments.real("width_scale", 1)};
  if (op.inputs.size() > 1) scales = op.reals(1);
  if (scales.size() != 2) fail("it needs two scales, and has {}", scales.size());
  const ImageShape input = image_shape(op.shape());
  const NearestAxis down = scaled_by_factor(input.height, scales[0]);
  const NearestAxis across = scaled_by_factor(input.width, scales[1]);
  if (kKind == Resize::nearest) return {resample_nearest(op.builder, op.input(), {down, across})};
  const std::array axes = {Resize::align_corners(input.height, down.line.size),
                           Resize::align_corners(input.width, across.line.size)};
  return {op.builder.add(Resize{kKind, axes}, {op.input()})};
}

Outputs pad_image(Operator& op) {
  static const std::map<std::string, PadMode> modes = {
      {"constant", PadMode::constant}, {"edge", PadMode::edge}, {"reflect", PadMode::reflect}};
  const std::string mode = op.arguments.text("mode", "constant");
  if (!modes.contains(mode)) fail("its mode '{}' is not supported", mode);
  op.arguments.get("kernel");
  const Shape sides = padding_of(op);
  return {pad(op.builder, op.input(), {0, 0, sides[0], sides[1]}, {0, 0, sides[2], sides[3]}, modes.at(mode),
              op.arguments.real("value", 0))};
}

}  // namespace

OperatorTable image_operators() {
  return {
      {"AffineChannel", {affine_channel, 3}},
      {"AveragePool", {pooling<Pool::average>}},
      {"AveragePool2D", {pooling<Pool::average>}},
      {"ChannelShuffle", {shuffle}},
      {"Conv", {convolution, 3}},
      {"Conv2D", {convolution, 3}},
      {"ConvTranspose", {deconvolution, 3}},
      {"GroupNorm", {[](Operator& op) { return norm_in_groups(op, op.arguments.integer("group", 32)); }, 3}},
      {"InstanceNorm", {[](Operator& op) { return norm_in_groups(op, image_shape(op.shape()).channels); }, 3}},
      {"LRN", {lrn}},
      {"MaxPool", {pooling<Pool::max>}},
      {"MaxPool2D", {pooling<Pool::max>}},
      {"PRelu",
       {[](Operator& op) { return Outputs{op.builder.per_channel(Binary::prelu, op.input(), op.constant(1))}; }, 2}},
      {"PadImage", {pad_image}},
      {"ResizeNearest", {resize<Resize::nearest>, 2}},
      {"SpatialBN", {batch_norm, 5}},
      {"UpsampleBilinear", {resize<Resize::linear>, 2}},
  };
}

}  // namespace ridge::caffe2
