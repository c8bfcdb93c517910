// Layers that slide over an image or a volume: convolution, pooling and resizing.
#include <algorithm>
#include <cmath>
#include <utility>

#include "graphs/ir/decompositions.h"
#include "models/formats/common/nearest_resize.h"
#include "models/formats/common/pooling.h"
#include "models/formats/ncnn/expression.h"
#include "models/formats/ncnn/layers.h"
#include "support/error.h"

namespace ridge::ncnn {
namespace {

// In place of padding: SAME, with the odd position after the input or before it.
constexpr Index kSameUpper = -233;
constexpr Index kSameLower = -234;

bool is_same(Index padding) { return padding == kSameUpper || padding == kSameLower; }

// A one-dimensional layer works on an image of one row.
enum Extent { row, plane };

enum Rounding { full, valid, same_upper, same_lower };

template <ValueId (*Add)(Layer&, Extent)>
ValueId on_plane(Layer& layer) {
  return Add(layer, plane);
}

template <ValueId (*Add)(Layer&, Extent)>
ValueId on_row(Layer& layer) {
  const Shape input = layer.shape();
  if (input.size() != 3) fail("it needs a blob of channels and width, and has {}", shape_text(input));
  layer.inputs[0] = layer.builder.reshape(layer.input(), {input[0], input[1], 1, input[2]});
  const ValueId y = Add(layer, row);
  const Shape output = layer.builder.shape(y);
  return output.size() == 4 ? layer.builder.reshape(y, {output[0], output[1], output[3]}) : y;
}

Window filter_window(Settings& s, Extent extent) {
  Slide across{s.integer(1), s.integer(3, 1), s.integer(2, 1), s.integer(4)};
  across.pad_after = s.integer(15, across.pad_before);
  if (extent == row) return {Slide(), across};
  Slide down{s.integer(11, across.kernel), s.integer(13, across.stride), s.integer(12, across.dilation),
             s.integer(14, across.pad_before)};
  down.pad_after = s.integer(16, down.pad_before);
  return {down, across};
}

Window padded_same(const Window& window, const ImageShape& input, bool odd_after) {
  return {window[0].padded_same(input.height, odd_after), window[1].padded_same(input.width, odd_after)};
}

Slide filter_depth(Settings& s, const Slide& across) {
  Slide depth{s.integer(21, across.kernel), s.integer(23, across.stride), s.integer(22, across.dilation),
              s.integer(24, across.pad_before)};
  depth.pad_after = s.integer(17, depth.pad_before);
  return depth;
}

// The depth, the height and the width.
Shape volume_sizes(const Layer& layer) {
  const Shape input = layer.shape();
  if (input.size() != 5) fail("it needs a blob of channels, depth, height and width, and has {}", shape_text(input));
  return {input.begin() + 2, input.end()};
}

// Settles the padding of a convolution along the last axes of its input, and returns that input. Padding with another
// value than zero becomes a layer of its own.
ValueId padded_input(Layer& layer, const std::vector<Slide*>& slides) {
  const Shape input = layer.shape();
  const Index mode = slides.back()->pad_before;
  Pad filling{Shape(input.size()), Shape(input.size()), layer.settings.real(18)};
  std::size_t axis = input.size() - slides.size();
  for (Slide* slide : slides) {
    if (is_same(mode)) {
      if (slide->pad_before != mode || slide->pad_after != mode)
        fail("its padding is {} on one side, and not on all", mode);
      const bool is_depth = axis + 3 == input.size();  // whose odd padding ncnn puts at the end in both modes
      *slide = slide->padded_same(input[axis], mode == kSameUpper || is_depth);
    }
    if (filling.value != 0) {
      filling.before[axis] = std::exchange(slide->pad_before, 0);
      filling.after[axis] = std::exchange(slide->pad_after, 0);
    }
    ++axis;
  }
  return filling.value != 0 ? layer.builder.add(filling, {layer.input()}) : layer.input();
}

ValueId convolution(Layer& layer, Extent extent) {
  Settings& s = layer.settings;
  Builder& builder = layer.builder;
  // On a vector, a 1x1 convolution is an inner product.
  const Shape given = layer.shape();
  if (given.size() == 2) layer.inputs[0] = builder.reshape(layer.input(), {given[0], given[1], 1, 1});

  layer.image();  // refuses any other blob
  Window window = filter_window(s, extent);
  auto& [down, across] = window;
  const ValueId x = padded_input(layer, extent == row ? std::vector{&across} : std::vector{&down, &across});
  const ValueId y = apply_weights(layer, Conv{s.integer(0), window, s.integer(7, 1)}, x);
  return given.size() == 2 ? builder.flatten(y) : y;
}

ValueId convolution_3d(Layer& layer) {
  Settings& s = layer.settings;
  volume_sizes(layer);  // refuses any other blob
  Window window = filter_window(s, plane);
  auto& [down, across] = window;
  Slide depth = filter_depth(s, across);
  const ValueId x = padded_input(layer, {&depth, &down, &across});
  return apply_weights(layer, Conv3d{{s.integer(0), window, s.integer(7, 1)}, depth}, x);
}

ValueId deconvolution_3d(Layer& layer) {
  Settings& s = layer.settings;
  const Index extra = s.integer(18);
  const Deconv planes{s.integer(0), filter_window(s, plane), s.integer(7, 1), {s.integer(19, extra), extra}};
  return apply_weights(layer, Deconv3d{planes, filter_depth(s, planes.window[1]), s.integer(20, extra)}, layer.input());
}

ValueId deconvolution(Layer& layer, Extent extent) {
  Settings& s = layer.settings;
  Deconv deconv{s.integer(0), filter_window(s, extent), s.integer(7, 1)};
  deconv.extra = {extent == row ? 0 : s.integer(19, s.integer(18)), s.integer(18)};
  const std::array wanted = {extent == row ? 1 : s.integer(21, s.integer(20)), s.integer(20)};
  // SAME cuts the output down to the wanted size, if there is one.
  if (const Index mode = deconv.window[1].pad_before; is_same(mode)) {
    for (Slide& slide : deconv.window) {
      if (std::max(slide.pad_before, slide.pad_after) > 0) fail("its padding is {} on one side, and not on all", mode);
      slide.pad_before = slide.pad_after = 0;
    }
    const Shape uncut = deconv.output_shape(std::array{layer.shape()});
    for (int axis = 0; axis < 2 && std::min(wanted[0], wanted[1]) > 0; ++axis) {
      const Index cut = uncut[2 + axis] - wanted[axis];
      Slide& slide = deconv.window[axis];
      slide.pad_before = mode == kSameUpper ? cut / 2 : cut - cut / 2;
      slide.pad_after = cut - slide.pad_before;
    }
  } else if (std::min(wanted[0], wanted[1]) > 0) {
    const Shape output = deconv.output_shape(std::array{layer.shape()});
    if (wanted != std::array{output[2], output[3]}) fail("its padding does not give the size that it asks for");
  }
  return apply_weights(layer, deconv, layer.input());
}

// Output i covers the inputs from floor(i from / to) to ceil((i + 1) from / to).
ValueId adaptive_pooling(Layer& layer, Pool::Kind kind, const std::array<Index, 2>& sizes) {
  Builder& builder = layer.builder;
  const std::array from = {layer.image().height, layer.image().width};
  ValueId x = layer.input();
  Pool even{kind};
  for (const int axis : {0, 1}) {
    const Index to = sizes[axis] == kUnset ? from[axis] : sizes[axis];
    check_shape({to});
    if (from[axis] % to == 0) {
      even.window[axis] = {from[axis] / to, from[axis] / to};
      continue;
    }
    std::vector<ValueId> cells;
    for (Index i = 0; i < to; ++i) {
      const Range covered{i * from[axis] / to, divide_up((i + 1) * from[axis], to)};
      Pool cell{kind};
      cell.window[axis].kernel = covered.size();
      cells.push_back(builder.add(cell, {slice(builder, x, 2 + axis, covered.begin, covered.end)}));
    }
    x = builder.add(Concat{2 + axis}, cells);
  }
  return even.window[0].kernel * even.window[1].kernel == 1 ? x : builder.add(even, {x});
}

// ncnn pads by a stride less the remainder, which is negative where the input is smaller than the window.
Slide fully_padded(Slide slide, Index size) {
  slide.check();
  const Index remainder = (slide.pad_before + size + slide.pad_after - slide.kernel) % slide.stride;
  if (remainder != 0) slide.pad_after += slide.stride - remainder;
  return slide;
}

// Along the edges of the padded image, an average leaves out as much as the layer states for its padding, though SAME
// decides how much there really is.
ValueId same_pooling(Layer& layer, Pool pool, bool odd_after) {
  const Window stated = pool.window;
  const Window same = padded_same(stated, layer.image(), odd_after);
  const auto is_unpadded = [](const Slide& slide) { return slide.pad_before == 0 && slide.pad_after == 0; };
  if (pool.kind == Pool::max || pool.count_padding || std::ranges::all_of(stated, is_unpadded))
    return layer.builder.add(Pool{pool.kind, same, true}, {layer.input()});
  const ValueId counted =
      pad(layer.builder, layer.input(),
          {0, 0, same[0].pad_before - stated[0].pad_before, same[1].pad_before - stated[1].pad_before},
          {0, 0, same[0].pad_after - stated[0].pad_after, same[1].pad_after - stated[1].pad_after});
  return pool_with_empty_windows(layer.builder, counted, pool, NAN);
}

// With the padding that the layer states.
Pool stated_pool(Settings& s, Extent extent) {
  Slide across{s.integer(1), s.integer(2, 1), 1, s.integer(3)};
  across.pad_after = s.integer(14, across.pad_before);
  Slide down;
  if (extent == plane) {
    down = {s.integer(11, across.kernel), s.integer(12, across.stride), 1, s.integer(13, across.pad_before)};
    down.pad_after = s.integer(15, down.pad_before);
  }
  if (s.integer(0) != 0 && s.integer(0) != 1) fail("its pooling type {} is not supported", s.integer(0));
  return {s.integer(0) == 0 ? Pool::max : Pool::average, {down, across}, s.flag(6)};
}

ValueId pooling(Layer& layer, Extent extent) {
  Settings& s = layer.settings;
  Pool pool = stated_pool(s, extent);
  const auto [down, across] = pool.window;
  const Index mode = s.integer(5);
  const std::array sizes = {extent == row ? 1 : s.integer(18, s.integer(8)), s.integer(8)};
  const bool adaptive = s.flag(7);
  if (s.flag(4)) return layer.builder.flatten(layer.builder.global_pool(pool.kind, layer.input()));
  if (adaptive) return adaptive_pooling(layer, pool.kind, sizes);

  const ImageShape input = layer.image();
  if (mode == same_upper || mode == same_lower) return same_pooling(layer, pool, mode == same_upper);
  if (mode != full && mode != valid) fail("its padding mode {} is not supported", mode);
  if (mode == full) pool.window = {fully_padded(down, input.height), fully_padded(across, input.width)};
  return pool_with_empty_windows(layer.builder, layer.input(), pool, pool.count_padding ? 0 : NAN);
}

// Over the planes, and then along the depth.
ValueId adaptive_pooling_3d(Layer& layer, Pool::Kind kind, const Shape& sizes) {
  Builder& builder = layer.builder;
  Shape shape = layer.shape();
  layer.inputs[0] = builder.reshape(layer.input(), {shape[0], -1, shape[3], shape[4]});
  const ValueId planes = adaptive_pooling(layer, kind, {sizes[1], sizes[2]});
  shape[3] = builder.shape(planes)[2];
  shape[4] = builder.shape(planes)[3];
  layer.inputs[0] = builder.reshape(planes, {shape[0], shape[1], shape[2], -1});
  shape[2] = -1;
  return builder.reshape(adaptive_pooling(layer, kind, {sizes[0], kUnset}), shape);
}

ValueId pooling_3d(Layer& layer) {
  Settings& s = layer.settings;
  Builder& builder = layer.builder;
  const Shape input = volume_sizes(layer);
  Pool3d pool{stated_pool(s, plane)};
  auto& [down, across] = pool.plane.window;
  pool.depth = {s.integer(21, across.kernel), s.integer(22, across.stride), 1, s.integer(23, across.pad_before)};
  pool.depth.pad_after = s.integer(16, pool.depth.pad_before);
  const Index mode = s.integer(5);
  const Shape sizes = {s.integer(28, s.integer(8)), s.integer(18, s.integer(8)), s.integer(8)};
  const bool adaptive = s.flag(7);
  const bool averages = pool.plane.kind == Pool::average;
  if (s.flag(4)) return reduce(builder, averages ? Reduce::mean : Reduce::max, layer.input(), {2, 3, 4}, false);
  if (adaptive) return adaptive_pooling_3d(layer, pool.plane.kind, sizes);

  if (mode < full || mode > same_lower) fail("its padding mode {} is not supported", mode);
  if (mode >= same_upper && averages && !std::exchange(pool.plane.count_padding, true) &&
      (is_padded(pool.plane.window) || pool.depth.pad_before + pool.depth.pad_after > 0)) {
    fail("an average in SAME mode that also states its padding is not supported");
  }
  auto size = input.begin();
  for (Slide* slide : {&pool.depth, &down, &across}) {
    if (mode == full) *slide = fully_padded(*slide, *size);
    // ncnn puts the odd padding of the depth at its end in both modes.
    if (mode >= same_upper) *slide = slide->padded_same(*size, mode == same_upper || slide == &pool.depth);
    ++size;
  }
  return builder.add(pool, {layer.input()});
}

// The height and the width that an Interp asks for, or 0 where it gives a factor.
std::array<Index, 2> resized_size(Layer& layer) {
  const std::array stated = {layer.settings.integer(3), layer.settings.integer(4)};
  layer.settings.ignore({5});  // only says that there is a second input
  if (const Shape sizes = layer.evaluate(9); !sizes.empty()) {
    check_shape(sizes);
    return {sizes.size() > 1 ? sizes[1] : 0, sizes[0]};
  }
  if (layer.inputs.size() < 2) return stated;
  return {lettered_size('h', layer.shape(1)), lettered_size('w', layer.shape(1))};
}

// Along an axis that has a size, ncnn steps by the ratio of the sizes, and else by the reciprocal of its factor.
NearestAxis interp_axis(Index from, Index to, bool has_size, float factor) {
  check_shape({to});
  if (has_size) return {{to, Resize::half_pixel(from, to).step}, nearest_by_ratio()(from, to)};
  return {{to, 1.0 / factor},
          [step = 1 / factor](Index output) { return std::floor(static_cast<float>(output) * step); }};
}

ValueId interp(Layer& layer) {
  constexpr std::array kKinds = {Filter::nearest, Filter::linear, Filter::cubic};
  Settings& s = layer.settings;
  Builder& builder = layer.builder;
  if (!Range{1, 4}.contains(s.integer(0))) fail("its resize type {} is not supported", s.integer(0));
  const Filter filter{kKinds[s.integer(0) - 1]};
  const bool corners = s.flag(6);
  const std::array<Index, 2> sizes = resized_size(layer);
  const std::array factors = {s.real(1, 1), s.real(2, 1)};
  // The factors give the output unless both sizes are stated.
  const bool is_sized = (sizes[0] != 0 && sizes[1] != 0) || !s.text(9).empty();

  // Each value of a vector fills a channel, and each row of a matrix is resized alone.
  const Shape given = layer.shape();
  if (given.size() < 4) layer.inputs[0] = builder.reshape(layer.input(), {given[0], given[1], 1, -1});
  std::vector<NearestAxis> nearest;
  std::array<Resize::Axis, 2> lines;
  for (int axis = given.size() == 3 ? 1 : 0; axis < 2; ++axis) {
    const Index from = layer.shape()[2 + axis];
    const Index to = is_sized && sizes[axis] != 0 ? sizes[axis] : Resize::scaled_size(from, factors[axis]);
    nearest.push_back(interp_axis(from, to, sizes[axis] != 0, factors[axis]));
    const double step = filter.kind == Filter::linear && to == from ? 1 : nearest.back().line.step;
    lines[axis] = corners ? Resize::align_corners(from, to) : Resize::Axis{to, step, (step - 1) / 2};
  }
  ValueId y = layer.input();
  if (lines[0].size != layer.image().height || lines[1].size != layer.image().width) {
    y = filter.kind == Filter::nearest ? resample_nearest(builder, y, nearest)
                                       : resize_image(builder, y, lines, filter);
  }
  return given.size() == 3 ? builder.reshape(y, {given[0], given[1], -1}) : y;
}

}  // namespace

LayerTable window_layers() {
  return {
      {"Convolution", on_plane<convolution>},
      {"Convolution1D", on_row<convolution>},
      {"Convolution3D", convolution_3d},
      {"ConvolutionDepthWise", on_plane<convolution>},
      {"ConvolutionDepthWise1D", on_row<convolution>},
      {"ConvolutionDepthWise3D", convolution_3d},
      {"Deconvolution", on_plane<deconvolution>},
      {"Deconvolution1D", on_row<deconvolution>},
      {"Deconvolution3D", deconvolution_3d},
      {"DeconvolutionDepthWise", on_plane<deconvolution>},
      {"DeconvolutionDepthWise1D", on_row<deconvolution>},
      {"DeconvolutionDepthWise3D", deconvolution_3d},
      {"Interp", interp},
      {"Pooling", on_plane<pooling>},
      {"Pooling1D", on_row<pooling>},
      {"Pooling3D", pooling_3d},
  };
}

}  // namespace ridge::ncnn
