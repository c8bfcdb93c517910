// ONNX's operators that calculate.
#include <algorithm>

#include "models/formats/onnx/node.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

Window read_window(const NodeReader& node, const Shape& kernel) {
  const Shape input = node.shape();
  const Shape strides = node.integers("strides", {1, 1});
  const Shape dilations = node.integers("dilations", {1, 1});
  const Shape pads = node.integers("pads", {0, 0, 0, 0});
  if (input.size() != 4 || kernel.size() != 2) fail("only windows over height and width are supported");
  if (strides.size() != 2 || dilations.size() != 2 || pads.size() != 4) fail("its attributes do not match its window");
  const std::string mode = node.text("auto_pad", "NOTSET");
  Window window;
  for (const int axis : {0, 1}) {
    window[axis] = {kernel[axis], strides[axis], dilations[axis], pads[axis], pads[2 + axis]};
    if (mode.starts_with("SAME")) window[axis] = window[axis].padded_same(input[2 + axis], mode == "SAME_UPPER");
  }
  return window;
}

ValueId conv(const NodeReader& node) {
  Parameters parameters{node.constant(1)};
  const Shape filters = node.constant(1).shape();
  if (filters.size() != 4) fail("only convolutions over height and width are supported");
  if (node.has_input(2)) parameters.bias = node.constant(2);
  const Conv op{filters[0], read_window(node, {filters[2], filters[3]}), node.integer("group", 1)};
  return node.builder.add(op, {node.input()}, parameters);
}

ValueId multiply_by_matrix(const NodeReader& node, ValueId x, bool stored_transposed) {
  const Constant matrix = node.constant(1);
  if (matrix.shape().size() != 2) fail("its second input of {} is not a matrix", shape_text(matrix.shape()));
  const Constant weights = stored_transposed ? matrix : matrix.transposed();
  return node.builder.add(Gemm{weights.shape()[0]}, {x}, {weights});
}

// The passes fold the factor and a constant term into the product.
ValueId gemm(const NodeReader& node) {
  Builder& builder = node.builder;
  const auto times = [&](ValueId x, float factor) {
    return factor == 1 ? x : builder.with_scalar(Binary::multiply, x, factor);
  };
  const ValueId x =
      node.integer("transA", 0) != 0 ? builder.add(Transpose{{1, 0}}, {node.input()}) : builder.flatten(node.input());
  const ValueId product = times(multiply_by_matrix(node, x, node.integer("transB", 0) != 0), node.real("alpha", 1));
  return node.has_input(2) ? builder.binary(Binary::add, product, times(node.input(2), node.real("beta", 1))) : product;
}

AddNode pool(Pool::Kind kind) {
  return single([kind](const NodeReader& node) {
    Pool op{kind, read_window(node, node.integers("kernel_shape")), node.integer("count_include_pad", 0) != 0};
    for (int axis = 0; axis < 2 && node.integer("ceil_mode", 0) != 0; ++axis) {
      const Slide given = std::exchange(op.window[axis], op.window[axis].padded_to_ceiling(node.shape()[2 + axis]));
      op.overhang[axis] = op.window[axis].pad_after - given.pad_after;
    }
    return node.builder.add(op, {node.input()});
  });
}

ValueId reduce_mean(const NodeReader& node) {
  Shape axes = node.setting("axes", 1).integers();
  for (Index& axis : axes) axis = resolve_axis(axis, std::ssize(node.shape()));
  std::ranges::sort(axes);
  if (axes != Shape{2, 3}) fail("only a mean over height and width is supported");
  const ValueId mean = node.builder.global_pool(Pool::average, node.input());
  return node.integer("keepdims", 1) != 0 ? mean : node.builder.flatten(mean);
}

ValueId batch_norm(const NodeReader& node) {
  if (node.integer("training_mode", 0) != 0) fail("it is in training mode");
  return node.builder.batch_norm(node.input(), {node.constant(1), node.constant(2), node.constant(3), node.constant(4),
                                                node.real("epsilon", 1e-5F)});
}

ValueId lrn(const NodeReader& node) {
  const Lrn op{node.integer("size", 0), node.real("alpha", 1e-4F), node.real("beta", 0.75F), node.real("bias", 1)};
  return node.builder.add(op, {node.input()});
}

// Before operator set 13, a softmax spans its axis and all that follow.
ValueId softmax(const NodeReader& node) {
  const Shape shape = node.shape();
  const bool one_axis = node.reading.opset >= 13;
  const Index axis = resolve_axis(node.integer("axis", one_axis ? -1 : 1), std::ssize(shape));
  if (one_axis || element_count(std::span(shape).subspan(axis + 1)) == 1)
    return node.builder.add(Softmax{axis}, {node.input()});
  Shape rows(shape.begin(), shape.begin() + axis);
  rows.push_back(-1);
  return node.builder.reshape(node.builder.add(Softmax{axis}, {node.builder.reshape(node.input(), rows)}), shape);
}

ValueId clip(const NodeReader& node) {
  const auto bound = [&](const char* name, std::size_t index, float fallback) {
    const Literal given = node.setting(name, index);
    return given.values.empty() ? fallback : static_cast<float>(given.values[0]);
  };
  const float high = bound("max", 2, Activation::kUnbounded);
  const float low = std::min(bound("min", 1, -Activation::kUnbounded), high);
  return node.builder.activate(node.input(), {Activation::clamp, low, high});
}

// An activation whose `alpha` and `beta` are its `a` and `b`, and have these defaults.
AddNode activation(Activation defaults) {
  return single([defaults](const NodeReader& node) {
    return node.builder.activate(node.input(),
                                 {defaults.kind, node.real("alpha", defaults.a), node.real("beta", defaults.b)});
  });
}

// Takes any number of inputs. Before operator set 7, `axis` says where the second lines up.
AddNode binary(Binary::Kind kind) {
  return single([kind](const NodeReader& node) {
    ValueId result = node.input();
    for (std::size_t i = 1; i < node.input_count(); ++i) {
      Shape shape = node.shape(i);
      if (node.attribute("axis") != nullptr) {
        const Index rank = std::ssize(node.shape());
        shape.resize(std::max(rank - resolve_axis(node.integer("axis", 0), rank), std::ssize(shape)), 1);
      }
      result = node.builder.binary(kind, result, node.builder.reshape(node.input(i), shape));
    }
    return result;
  });
}

ValueId prelu(const NodeReader& node) {
  if (node.reading.opset < 7) return node.builder.per_channel(Binary::prelu, node.input(), node.constant(1));
  return node.builder.binary(Binary::prelu, node.input(), node.input(1));
}

Resize::Axis resize_axis(const NodeReader& node, Index from, Index to, double step) {
  const std::string mode =
      node.text("coordinate_transformation_mode", node.reading.opset < 11 ? "asymmetric" : "half_pixel");
  if (mode == "asymmetric" || (mode == "pytorch_half_pixel" && to == 1)) return {to, step};
  if (mode == "half_pixel" || mode == "pytorch_half_pixel") return {to, step, (step - 1) / 2};
  if (mode == "align_corners") return Resize::align_corners(from, to);
  fail("its coordinate mode '{}' is not supported", mode);
}

// What to add to a position so that rounding it down gives the nearest pixel.
double rounding_offset(const NodeReader& node) {
  constexpr double kJustUnder = 1e-6;
  static const std::map<std::string, double> offsets = {
      {"floor", 0}, {"round_prefer_floor", 0.5 - kJustUnder}, {"round_prefer_ceil", 0.5}, {"ceil", 1 - kJustUnder}};
  const std::string mode = node.text("nearest_mode", node.reading.opset < 11 ? "floor" : "round_prefer_floor");
  if (!offsets.contains(mode)) fail("its rounding mode '{}' is not supported", mode);
  return offsets.at(mode);
}

ValueId resize(const NodeReader& node) {
  const Shape input = node.shape();
  const std::string mode = node.text("mode", "nearest");
  const std::vector<double> scales = node.setting("scales", node.reading.opset < 11 ? 1 : 2).values;
  const Shape sizes = node.setting("sizes", 3).integers();
  const bool by_size =
      sizes.size() == 4 && input.size() == 4 && sizes[1] == input[1];  // a constant batch there is the file's own
  const bool by_scale = scales.size() == 4 && scales[0] == 1 && scales[1] == 1;
  if (input.size() != 4 || (!by_size && !by_scale) || node.attribute("axes") != nullptr ||
      node.integer("antialias", 0) != 0 || node.text("keep_aspect_ratio_policy", "stretch") != "stretch") {
    fail("only plain resizing of height and width is supported");
  }
  if (mode != "nearest" && !mode.ends_with("linear")) fail("its mode '{}' is not supported", mode);
  Resize op{mode == "nearest" ? Resize::nearest : Resize::linear};
  for (const int axis : {0, 1}) {
    const Index from = input[2 + axis];
    const Index to = by_size ? sizes[2 + axis] : Resize::scaled_size(from, static_cast<float>(scales[2 + axis]));
    const double step = by_size ? static_cast<double>(from) / static_cast<double>(to) : 1 / scales[2 + axis];
    op.axes[axis] = resize_axis(node, from, to, step);
    if (op.kind == Resize::nearest) op.axes[axis].offset += rounding_offset(node);
  }
  return node.builder.add(op, {node.input()});
}

}  // namespace

OperatorTable arithmetic_operators() {
  return {
      {"Add", binary(Binary::add)},
      {"AveragePool", pool(Pool::average)},
      {"BatchNormalization", single(batch_norm)},
      {"Clip", single(clip)},
      {"Conv", single(conv)},
      {"Div", binary(Binary::divide)},
      {"Exp", activation({Activation::exp})},
      {"Gemm", single(gemm)},
      {"GlobalAveragePool",
       single([](const NodeReader& n) { return n.builder.global_pool(Pool::average, n.input()); })},
      {"GlobalMaxPool", single([](const NodeReader& n) { return n.builder.global_pool(Pool::max, n.input()); })},
      {"HardSigmoid", activation({Activation::hard_sigmoid, 0.2F, 0.5F})},
      {"HardSwish", activation({Activation::hard_swish, 1.0F / 6, 0.5F})},
      {"LRN", single(lrn)},
      {"LeakyRelu", activation({Activation::leaky, 0.01F})},
      {"MatMul", single([](const NodeReader& n) { return multiply_by_matrix(n, n.input(), false); })},
      {"Max", binary(Binary::max)},
      {"MaxPool", pool(Pool::max)},
      {"Min", binary(Binary::min)},
      {"Mul", binary(Binary::multiply)},
      {"PRelu", single(prelu)},
      {"ReduceMean", single(reduce_mean)},
      {"Relu", activation(Activation::relu())},
      {"Resize", single(resize)},
      {"Sigmoid", activation({Activation::sigmoid})},
      {"Softmax", single(softmax)},
      {"Sub", binary(Binary::subtract)},
      {"Sum", binary(Binary::add)},
      {"Tanh", activation({Activation::tanh})},
      {"Upsample", single(resize)},
  };
}

}  // namespace ridge::onnx_format
