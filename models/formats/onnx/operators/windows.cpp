// ONNX's convolutions and poolings. A 1D one runs on an image of one row.
#include <algorithm>

#include "models/formats/onnx/node.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

// A setting for each axis of the window, as one for the height and one for the width.
Shape on_image(const NodeReader& node, Shape values, Index neutral) {
  if (node.rank() != 3 && node.rank() != 4) fail("only windows along one or two axes are supported");
  if (values.empty()) return {neutral, neutral};
  if (std::ssize(values) != node.rank() - 2)
    fail("its attributes do not match its input of {}", shape_text(node.shape()));
  if (values.size() == 1) values.insert(values.begin(), neutral);
  return values;
}

// The sizes after the two leading axes.
Shape extent(const NodeReader& node, std::size_t index) {
  const Shape shape = node.shape(index);
  if (shape.size() < 3) fail("its input of {} has too few axes", shape_text(shape));
  return on_image(node, {shape.begin() + 2, shape.end()}, 1);
}

ValueId add_on_image(const NodeReader& node, const Op& op, ValueId x, const Parameters& parameters = {}) {
  Builder& builder = node.builder;
  const Shape input = builder.shape(x);
  if (input.size() == 4) return builder.add(op, {x}, parameters);
  const ValueId row = builder.add(op, {builder.reshape(x, {input[0], input[1], 1, input[2]})}, parameters);
  return builder.reshape(row, {input[0], builder.shape(row)[1], -1});
}

std::string padding_mode(const NodeReader& node) {
  std::string mode = node.text("auto_pad", "NOTSET");
  if (mode != "NOTSET" && mode != "VALID" && mode != "SAME_UPPER" && mode != "SAME_LOWER") {
    fail("its padding '{}' is not supported", mode);
  }
  return mode;
}

Window given_window(const NodeReader& node, const Shape& kernel) {
  const Shape strides = on_image(node, node.integers("strides"), 1);
  const Shape dilations = on_image(node, node.integers("dilations"), 1);
  Shape pads = node.integers("pads");
  if (padding_mode(node) != "NOTSET") pads.clear();
  const auto middle = pads.begin() + std::ssize(pads) / 2;
  const Shape before = on_image(node, {pads.begin(), middle}, 0);
  const Shape after = on_image(node, {middle, pads.end()}, 0);
  Window window;
  for (const int axis : {0, 1}) {
    window[axis] = {kernel[axis], strides[axis], dilations[axis], before[axis], after[axis]};
    window[axis].check();
  }
  return window;
}

// ONNX Runtime pads a pooling as if it were not dilated.
Window padded_window(const NodeReader& node, const Shape& kernel, bool counts_dilation) {
  Window window = given_window(node, kernel);
  const std::string mode = padding_mode(node);
  for (int axis = 0; axis < 2 && mode.starts_with("SAME"); ++axis) {
    const Index dilation = window[axis].dilation;
    if (!counts_dilation) window[axis].dilation = 1;
    window[axis] = window[axis].padded_same(extent(node, 0)[axis], mode == "SAME_UPPER");
    window[axis].dilation = dilation;
  }
  return window;
}

// A stride past the kernel can leave positions over. With SAME padding, ONNX Runtime skips half of them at the start:
// for a convolution, half of all but one.
ValueId without_skipped_start(const NodeReader& node, ValueId x, const Window& window, bool convolves) {
  const std::string mode = padding_mode(node);
  for (int axis = node.rank() == 3 ? 1 : 0; axis < 2 && mode.starts_with("SAME"); ++axis) {
    if (window[axis].dilation > 1) continue;
    const Index over = window[axis].unused_positions(extent(node, 0)[axis]) - (convolves ? 1 : 0);
    const Index skipped = (mode == "SAME_UPPER" ? over : over - 1) / 2;
    if (skipped > 0) x = slice(node.builder, x, axis - 2, skipped, kMaxElements);
  }
  return x;
}

Shape kernel_of_weights(const NodeReader& node) {
  Shape kernel = extent(node, 1);
  const Shape stated = node.integers("kernel_shape");
  if (!stated.empty() && on_image(node, stated, 1) != kernel) {
    fail("its kernel_shape does not match its weights of {}", shape_text(node.shape(1)));
  }
  return kernel;
}

std::optional<Constant> bias_of(const NodeReader& node) {
  return node.has_input(2) ? std::optional(node.constant(2)) : std::nullopt;
}

ValueId conv(const NodeReader& node) {
  const Window window = padded_window(node, kernel_of_weights(node), true);
  return add_on_image(node, Conv{node.shape(1)[0], window, node.integer("group", 1)},
                      without_skipped_start(node, node.input(), window, true),
                      {node.constant(1), bias_of(node), weight_quantization(node.symbol(1), 0)});
}

// Cuts or extends a transposed convolution to the size that the node asks for, if it does. In ONNX Runtime, SAME
// padding alone only cuts.
void fit_output(const NodeReader& node, Deconv& op) {
  const std::string mode = padding_mode(node);
  Shape sizes = node.integers("output_shape");
  if (sizes.empty() && !mode.starts_with("SAME")) return;
  if (std::ssize(sizes) == node.rank()) sizes.erase(sizes.begin(), sizes.begin() + 2);
  for (const int axis : {0, 1}) {
    Slide& slide = op.window[axis];
    const Index input = extent(node, 0)[axis];
    const Index wanted = sizes.empty() ? input * slide.stride : on_image(node, sizes, 1)[axis];
    const Index surplus = (input - 1) * slide.stride + slide.span() + op.extra[axis] - wanted;
    const Index cut = std::max(surplus, Index{0});
    if (!sizes.empty()) op.extra[axis] += cut - surplus;
    slide.pad_before = mode == "SAME_UPPER" ? cut / 2 : cut - cut / 2;
    slide.pad_after = cut - slide.pad_before;
  }
}

// The file's weights are [input channels, channels / groups, taps].
ValueId conv_transpose(const NodeReader& node) {
  const Window window = given_window(node, kernel_of_weights(node));
  const Shape filters = node.shape(1);
  const Index groups = node.integer("group", 1);
  if (groups < 1 || filters[0] % groups != 0 || filters[0] != node.shape()[1]) {
    fail("its weights of {} in {} groups do not fit its input of {}", shape_text(filters), groups,
         shape_text(node.shape()));
  }
  const Shape extra = on_image(node, node.integers("output_padding"), 0);
  Deconv op{filters[1] * groups, window, groups, {extra[0], extra[1]}};
  fit_output(node, op);
  const Shape grouped = {groups, filters[0] / groups, filters[1], window[0].kernel * window[1].kernel};
  Parameters parameters{node.constant(1).reshaped(grouped).permuted({0, 2, 1, 3}), bias_of(node)};
  parameters.quantization = weight_quantization(node.symbol(1), groups == 1 ? 1 : -1);
  return add_on_image(node, op, node.input(), parameters);
}

Pool read_pool(const NodeReader& node, Pool::Kind kind) {
  if (node.integers("kernel_shape").empty()) fail("it has no kernel_shape");
  Pool op{kind, padded_window(node, on_image(node, node.integers("kernel_shape"), 1), false),
          node.flag("count_include_pad")};
  for (int axis = 0; axis < 2 && node.flag("ceil_mode"); ++axis) {
    const Slide given = std::exchange(op.window[axis], op.window[axis].padded_to_ceiling(extent(node, 0)[axis]));
    op.overhang[axis] = op.window[axis].pad_after - given.pad_after;
  }
  return op;
}

AddNode pool(Pool::Kind kind) {
  return single([kind](const NodeReader& node) {
    const Pool op = read_pool(node, kind);
    const bool is_exact_in_f32 = kind == Pool::max && small_integer_range(node.symbol().type);
    const ValueId x = is_exact_in_f32 ? node.f32_input() : node.input();
    return add_on_image(node, op, without_skipped_start(node, x, op.window, false));
  });
}

ValueId norm_pool(const NodeReader& node) {
  Builder& builder = node.builder;
  const float exponent = node.real("p", 2);
  const Window window = read_pool(node, Pool::average).window;
  const ValueId x = without_skipped_start(node, node.input(), window, false);
  const ValueId powers = power(builder, builder.add(Unary{Unary::abs}, {x}), exponent);
  const ValueId mean = add_on_image(node, Pool{Pool::average, window, true}, powers);
  const auto taps = static_cast<float>(window[0].kernel * window[1].kernel);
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
