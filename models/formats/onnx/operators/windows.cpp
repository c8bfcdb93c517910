// ONNX's convolutions and poolings. A 1D one runs on an image of one row.
#include <algorithm>
#include <array>
#include <utility>

#include "models/formats/onnx/node.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

// Along the depth, the height and the width. A window with fewer axes lacks the first of them.
constexpr Index kWindowAxes = 3;
using Slides = std::array<Slide, kWindowAxes>;

Window plane_of(const Slides& slides) { return {slides[1], slides[2]}; }

Index tap_count(const Slides& slides) { return slides[0].kernel * slides[1].kernel * slides[2].kernel; }

// A setting for each axis of the node's window, as one for each of the three.
Shape on_volume(const NodeReader& node, Shape values, Index neutral) {
  if (node.rank() < 3 || node.rank() > 2 + kWindowAxes) fail("only windows along one to three axes are supported");
  if (!values.empty() && std::ssize(values) != node.rank() - 2)
    fail("its attributes do not match its input of {}", shape_text(node.shape()));
  values.insert(values.begin(), kWindowAxes - values.size(), neutral);
  return values;
}

// The sizes after the two leading axes.
Shape extent(const NodeReader& node, std::size_t index) {
  const Shape shape = node.shape(index);
  if (shape.size() < 3) fail("its input of {} has too few axes", shape_text(shape));
  return on_volume(node, {shape.begin() + 2, shape.end()}, 1);
}

// On fewer than five axes, it adds only the operator's plane.
template <class OnVolume>
ValueId add_windowed(const NodeReader& node, const OnVolume& op, ValueId x, const Parameters& parameters = {}) {
  Builder& builder = node.builder;
  const Shape input = builder.shape(x);
  if (input.size() == 5) return builder.add(op, {x}, parameters);
  if (input.size() == 4) return builder.add(op.plane, {x}, parameters);
  const ValueId row = builder.add(op.plane, {builder.reshape(x, {input[0], input[1], 1, input[2]})}, parameters);
  return builder.reshape(row, {input[0], builder.shape(row)[1], -1});
}

std::string padding_mode(const NodeReader& node) {
  std::string mode = node.text("auto_pad", "NOTSET");
  if (mode != "NOTSET" && mode != "VALID" && mode != "SAME_UPPER" && mode != "SAME_LOWER") {
    fail("its padding '{}' is not supported", mode);
  }
  return mode;
}

Slides given_window(const NodeReader& node, const Shape& kernel) {
  const Shape strides = on_volume(node, node.integers("strides"), 1);
  const Shape dilations = on_volume(node, node.integers("dilations"), 1);
  Shape pads = node.integers("pads");
  if (padding_mode(node) != "NOTSET") pads.clear();
  const auto middle = pads.begin() + std::ssize(pads) / 2;
  const Shape before = on_volume(node, {pads.begin(), middle}, 0);
  const Shape after = on_volume(node, {middle, pads.end()}, 0);
  Slides window;
  for (Index axis = 0; axis < kWindowAxes; ++axis) {
    window[axis] = {kernel[axis], strides[axis], dilations[axis], before[axis], after[axis]};
    window[axis].check();
  }
  return window;
}

// ONNX Runtime pads a pooling as if it were not dilated.
Slides padded_window(const NodeReader& node, const Shape& kernel, bool counts_dilation) {
  Slides window = given_window(node, kernel);
  const std::string mode = padding_mode(node);
  for (Index axis = 0; axis < kWindowAxes && mode.starts_with("SAME"); ++axis) {
    const Index dilation = window[axis].dilation;
    if (!counts_dilation) window[axis].dilation = 1;
    window[axis] = window[axis].padded_same(extent(node, 0)[axis], mode == "SAME_UPPER");
    window[axis].dilation = dilation;
  }
  return window;
}

// A stride past the kernel can leave positions over. With SAME padding, ONNX Runtime skips half of them at the start:
// for a convolution, half of all but one.
ValueId without_skipped_start(const NodeReader& node, ValueId x, const Slides& window, bool convolves) {
  const std::string mode = padding_mode(node);
  for (Index axis = 0; axis < kWindowAxes && mode.starts_with("SAME"); ++axis) {
    if (window[axis].dilation > 1) continue;
    const Index over = window[axis].unused_positions(extent(node, 0)[axis]) - (convolves ? 1 : 0);
    const Index skipped = (mode == "SAME_UPPER" ? over : over - 1) / 2;
    if (skipped > 0) x = slice(node.builder, x, axis - kWindowAxes, skipped, kMaxElements);
  }
  return x;
}

Shape kernel_of_weights(const NodeReader& node) {
  Shape kernel = extent(node, 1);
  const Shape stated = node.integers("kernel_shape");
  if (!stated.empty() && on_volume(node, stated, 1) != kernel) {
    fail("its kernel_shape does not match its weights of {}", shape_text(node.shape(1)));
  }
  return kernel;
}

std::optional<Constant> bias_of(const NodeReader& node) {
  return node.has_input(2) ? std::optional(node.constant(2)) : std::nullopt;
}

ValueId conv(const NodeReader& node) {
  const Slides window = padded_window(node, kernel_of_weights(node), true);
  return add_windowed(node, Conv3d{{node.shape(1)[0], plane_of(window), node.integer("group", 1)}, window[0]},
                      without_skipped_start(node, node.input(), window, true),
                      {node.constant(1), bias_of(node), weight_quantization(node.symbol(1), 0)});
}

// Cuts or extends a transposed convolution to the size that the node asks for, if it does. In ONNX Runtime, SAME
// padding alone only cuts.
void fit_output(const NodeReader& node, Slides& window, Shape& extra) {
  const std::string mode = padding_mode(node);
  Shape sizes = node.integers("output_shape");
  if (sizes.empty() && !mode.starts_with("SAME")) return;
  if (std::ssize(sizes) == node.rank()) sizes.erase(sizes.begin(), sizes.begin() + 2);
  for (Index axis = 0; axis < kWindowAxes; ++axis) {
    Slide& slide = window[axis];
    const Index input = extent(node, 0)[axis];
    const Index wanted = sizes.empty() ? input * slide.stride : on_volume(node, sizes, 1)[axis];
    const Index surplus = (input - 1) * slide.stride + slide.span() + extra[axis] - wanted;
    const Index cut = std::max(surplus, Index{0});
    if (!sizes.empty()) extra[axis] += cut - surplus;
    slide.pad_before = mode == "SAME_UPPER" ? cut / 2 : cut - cut / 2;
    slide.pad_after = cut - slide.pad_before;
  }
}

// The file's weights are [input channels, channels / groups, taps].
ValueId conv_transpose(const NodeReader& node) {
  Slides window = given_window(node, kernel_of_weights(node));
  const Shape filters = node.shape(1);
  const Index groups = node.integer("group", 1);
  if (groups < 1 || filters[0] % groups != 0 || filters[0] != node.shape()[1]) {
    fail("its weights of {} in {} groups do not fit its input of {}", shape_text(filters), groups,
         shape_text(node.shape()));
  }
  Shape extra = on_volume(node, node.integers("output_padding"), 0);
  fit_output(node, window, extra);
  const Deconv3d op{{filters[1] * groups, plane_of(window), groups, {extra[1], extra[2]}}, window[0], extra[0]};
  const Shape grouped = {groups, filters[0] / groups, filters[1], tap_count(window)};
  Parameters parameters{node.constant(1).reshaped(grouped).permuted({0, 2, 1, 3}), bias_of(node)};
  parameters.quantization = weight_quantization(node.symbol(1), groups == 1 ? 1 : -1);
  return add_windowed(node, op, node.input(), parameters);
}

Pool3d read_pool(const NodeReader& node, Pool::Kind kind) {
  if (node.integers("kernel_shape").empty()) fail("it has no kernel_shape");
  Slides window = padded_window(node, on_volume(node, node.integers("kernel_shape"), 1), false);
  Shape overhang(kWindowAxes);
  for (Index axis = 0; axis < kWindowAxes && node.flag("ceil_mode"); ++axis) {
    const Slide given = std::exchange(window[axis], window[axis].padded_to_ceiling(extent(node, 0)[axis]));
    overhang[axis] = window[axis].pad_after - given.pad_after;
  }
  return {{kind, plane_of(window), node.flag("count_include_pad"), {overhang[1], overhang[2]}}, window[0], overhang[0]};
}

Slides slides_of(const Pool3d& op) { return {op.depth, op.plane.window[0], op.plane.window[1]}; }

// For each output of a channel and then each tap, the offset that it reads. A tap in padding repeats its neighbour.
// `sizes` are those of the input less its skipped start.
Shape tap_offsets(const NodeReader& node, const Slides& window, const Shape& sizes, const Shape& strides) {
  Shape offsets = {0};
  Index taps = 1;
  for (Index axis = 0; axis < kWindowAxes; ++axis) {
    const Slide& slide = window[axis];
    const Index skipped = extent(node, 0)[axis] - sizes[axis];
    const Index outputs = slide.output_size(sizes[axis]);
    Shape wider(std::ssize(offsets) * outputs * slide.kernel);
    for (Index i = 0; i < std::ssize(wider); ++i) {
      const Index place = i / (taps * slide.kernel);
      const Range inside = slide.taps_within(place % outputs, {0, sizes[axis]});
      const Index source = slide.source(place % outputs, std::clamp(i % slide.kernel, inside.begin, inside.end - 1));
      wider[i] = offsets[place / outputs * taps + i / slide.kernel % taps] + (skipped + source) * strides[axis];
    }
    offsets = std::move(wider);
    taps *= slide.kernel;
  }
  return offsets;
}

// MaxPool's second output: where in the whole input the first largest value of each window lies.
ValueId positions_of_maxima(const NodeReader& node, const Slides& window, const Shape& sizes, const Shape& output) {
  Builder& builder = node.builder;
  const Shape whole = extent(node, 0);
  const Index places = element_count(output) / (output[0] * output[1]);
  const Index taps = tap_count(window);
  const Shape by_rows = tap_offsets(node, window, sizes, dense_strides(whole));
  const Shape reported =
      node.flag("storage_order") ? tap_offsets(node, window, sizes, {1, whole[0], whole[0] * whole[1]}) : by_rows;
  const auto plus_multiples = [&](ValueId x, const Shape& shape, Index step) {
    Shape multiples = counting(0, element_count(shape));
    for (Index& multiple : multiples) multiple *= step;
    return builder.binary(Binary::add, x, builder.constant(Constant::indices(multiples).reshaped(shape)));
  };
  const ValueId channels = builder.reshape(node.input(), {output[0], output[1], -1});
  const ValueId tap = arg_extreme(builder, gather(builder, channels, 2, by_rows, {places, taps}), 3, true);
  const ValueId offset =
      gather_at(builder, builder.constant(Constant::indices(reported)), 0, plus_multiples(tap, {places, 1}, taps));
  return builder.reshape(plus_multiples(offset, {output[0], output[1], 1, 1}, element_count(whole)), output);
}

AddNode pool(Pool::Kind kind) {
  return [kind](const NodeReader& node) {
    constexpr Index kMostIndexedTaps = Index{1} << 22;  // in a channel
    const Pool3d op = read_pool(node, kind);
    const Slides window = slides_of(op);
    const bool is_exact_in_f32 = kind == Pool::max && small_integer_range(node.symbol().type);
    const ValueId x = without_skipped_start(node, is_exact_in_f32 ? node.f32_input() : node.input(), window, false);
    const ValueId y = add_windowed(node, op, x);
    Symbols outputs = {node.result(y)};
    if (kind != Pool::max || node.output_count() < 2 || node.file_node.outputs[1].empty()) return outputs;
    const Shape input = node.builder.shape(x);
    const Shape output = node.builder.shape(y);
    if (tap_count(window) > kMostIndexedTaps / element_count(std::span(output).subspan(2))) return outputs;
    const Shape sizes = on_volume(node, {input.begin() + 2, input.end()}, 1);
    outputs.push_back(node.result(positions_of_maxima(node, window, sizes, output)));
    return outputs;
  };
}

ValueId norm_pool(const NodeReader& node) {
  Builder& builder = node.builder;
  const float exponent = node.real("p", 2);
  const Slides window = slides_of(read_pool(node, Pool::average));
  const ValueId x = without_skipped_start(node, node.input(), window, false);
  const ValueId powers = power(builder, builder.add(Unary{Unary::abs}, {x}), exponent);
  const ValueId mean = add_windowed(node, Pool3d{{Pool::average, plane_of(window), true}, window[0]}, powers);
  const auto taps = static_cast<float>(tap_count(window));
  return power(builder, builder.with_scalar(Binary::multiply, mean, taps), 1 / exponent);
}

AddNode global_pool(Reduce::Kind kind) {
  return single(
      [kind](const NodeReader& n) { return reduce(n.builder, kind, n.input(), counting(2, n.rank()), true); });
}

ValueId lrn(const NodeReader& node) {
  const Lrn op{node.integer("size", 0), node.real("alpha", 1e-4F), node.real("beta", 0.75F), node.real("bias", 1)};
  return node.builder.add(op, {node.input()});
}

}  // namespace

OperatorTable window_operators() {
  return {
      {"AveragePool", pool(Pool::average)},
      {"Conv", single(conv)},
      {"ConvTranspose", single(conv_transpose)},
      {"GlobalAveragePool", global_pool(Reduce::mean)},
      {"GlobalMaxPool", global_pool(Reduce::max)},
      {"LRN", single(lrn)},
      {"LpPool", single(norm_pool)},
      {"MaxPool", pool(Pool::max)},
  };
}

}  // namespace ridge::onnx_format
