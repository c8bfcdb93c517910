#include "bench/engines/pytorch_module.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "bench/engines/pytorch_source.h"
#include "graphs/passes/decompose.h"
#include "support/error.h"

// Each operator as the call that a PyTorch user would write, since those are what its compiler recognises and fuses.
namespace ridge {
namespace {

using Slides = std::span<const Slide>;

std::string input_of(PytorchSource& out, const Node& node, std::size_t input = 0) {
  return out.operand(node.inputs[input]);
}

std::string listed(Slides window, Index Slide::*field) { return python_list(each_slide(window, field)); }

// F.pad takes the last axis first, and cuts where an amount is negative.
std::string padded(const std::string& x, const Shape& before, const Shape& after, const std::string& value = "0") {
  Shape amounts;
  for (std::size_t axis = before.size(); axis-- > 0;) amounts.insert(amounts.end(), {before[axis], after[axis]});
  return fmt::format("F.pad({}, {}, value={})", x, python_list(amounts), value);
}

// `x` with an index or a slice on one axis.
std::string indexed(const std::string& x, Index axis, const std::string& index) {
  std::string whole_axes;
  for (Index i = 0; i < axis; ++i) whole_axes += ":, ";
  return fmt::format("{}[{}{}]", x, whole_axes, index);
}

std::string bias_of(PytorchSource& out, const Node& node) {
  const std::optional<Constant> bias = out.graph().parameters(node).bias;
  return bias ? out.parameter(*bias) : "None";
}

// Whether each axis gives the same outputs with as much padding after it as before, or with ceil mode on top of that.
bool pads_evenly(Slides window, const Shape& input, bool ceil_mode = false) {
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    Slide even = window[axis];
    even.pad_after = even.pad_before;
    const Index size = input[2 + axis];
    if (size + 2 * even.pad_before < even.span()) return false;
    if (!slide_alike(window[axis], ceil_mode ? even.padded_to_ceiling(size) : even, size)) return false;
  }
  return true;
}

void convolve(PytorchSource& out, const Node& node, Slides window, Index groups) {
  const bool is_even = pads_evenly(window, out.shape(node.inputs[0]));
  const std::string x = input_of(out, node);
  out.assign(node, "F.conv{}d({}, {}, {}, {}, {}, {}, {})", window.size(),
             is_even ? x : padded(x, each_slide(window, &Slide::pad_before), each_slide(window, &Slide::pad_after)),
             out.filters(out.graph().weights(node)), bias_of(out, node), listed(window, &Slide::stride),
             is_even ? listed(window, &Slide::pad_before) : "0", listed(window, &Slide::dilation), groups);
}

void deconvolve(PytorchSource& out, const Node& node, Slides window, Index groups, const Shape& extra) {
  Shape before;
  Shape after;
  Shape output_padding;
  bool is_usual = true;
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    before.push_back(-window[axis].pad_before);
    after.push_back(extra[axis] - window[axis].pad_after);
    output_padding.push_back(after[axis] - before[axis]);
    is_usual = is_usual && output_padding[axis] >= 0 && output_padding[axis] < window[axis].stride;
  }
  const std::string bias = bias_of(out, node);
  const std::string call =
      fmt::format("F.conv_transpose{}d({}, {}, {}, {}, {}, {}, {}, {})", window.size(), input_of(out, node),
                  out.filters(filters_by_input(out.graph(), node)), is_usual ? bias : "None",
                  listed(window, &Slide::stride), is_usual ? listed(window, &Slide::pad_before) : "0",
                  is_usual ? python_list(output_padding) : "0", groups, listed(window, &Slide::dilation));
  if (is_usual) return out.assign(node.output(), call);
  Shape by_channel(1 + window.size(), 1);
  by_channel[0] = -1;
  out.assign(node, "{}{}", padded(call, before, after),
             bias == "None" ? "" : fmt::format(" + {}.view({})", bias, python_list(by_channel)));
}

// The ceil mode in which PyTorch's own pooling gives the same, if either does.
std::optional<bool> ceil_mode_for(const Pool& pool, Slides window, const Shape& overhang, const Shape& input) {
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    const Slide& slide = window[axis];
    if (2 * slide.pad_before > slide.kernel || (window.size() == 3 && input[2 + axis] < slide.kernel))
      return std::nullopt;
    if (pool.kind == Pool::max || !pool.count_padding) continue;
    const Index reached = slide.pad_after - slide.unused_positions(input[2 + axis]);
    if (std::min(reached, slide.pad_after - overhang[axis]) != std::min(reached, slide.pad_before)) return std::nullopt;
  }
  if (pool.kind == Pool::average && is_dilated(window)) return std::nullopt;
  if (pads_evenly(window, input)) return false;
  return pads_evenly(window, input, true) ? std::optional(true) : std::nullopt;
}

std::optional<bool> ceil_mode_for(const Pool& pool, const Shape& input) {
  return ceil_mode_for(pool, pool.window, {pool.overhang[0], pool.overhang[1]}, input);
}

std::optional<bool> ceil_mode_for(const Pool3d& pool, const Shape& input) {
  const Pool& plane = pool.plane;
  return ceil_mode_for(plane, volume_window(pool), {pool.overhang, plane.overhang[0], plane.overhang[1]}, input);
}

void pool_by(PytorchSource& out, const Node& node, const Pool& pool, Slides window, bool ceil_mode) {
  const std::string shared = fmt::format("{}d({}, {}, {}, {}, ceil_mode={}", window.size(), input_of(out, node),
                                         listed(window, &Slide::kernel), listed(window, &Slide::stride),
                                         listed(window, &Slide::pad_before), python_bool(ceil_mode));
  if (pool.kind == Pool::max)
    return out.assign(node, "F.max_pool{}, dilation={})", shared, listed(window, &Slide::dilation));
  out.assign(node, "F.avg_pool{}, count_include_pad={})", shared, python_bool(pool.count_padding));
}

// The arguments of F.interpolate that give the same, if any do. It finds the nearest pixel in f32, which is sure to
// agree only where the image grows by a whole factor.
std::optional<std::string> interpolation_for(const Resize& resize, const Shape& input) {
  if (resize.kind == Resize::linear) {
    if (samples_as(resize, input, Sampling::half_pixel)) return "mode='bilinear'";
    if (samples_as(resize, input, Sampling::align_corners)) return "mode='bilinear', align_corners=True";
    return std::nullopt;
  }
  const bool repeats = resize.axes[0].size % input[2] == 0 && resize.axes[1].size % input[3] == 0;
  if (repeats && samples_as(resize, input, Sampling::asymmetric)) return "mode='nearest'";
  return std::nullopt;
}

void put(PytorchSource& out, const Node& node, const Conv& conv) { convolve(out, node, conv.window, conv.groups); }

void put(PytorchSource& out, const Node& node, const Conv3d& conv) {
  convolve(out, node, volume_window(conv), conv.plane.groups);
}

void put(PytorchSource& out, const Node& node, const Deconv& deconv) {
  deconvolve(out, node, deconv.window, deconv.groups, {deconv.extra[0], deconv.extra[1]});
}

void put(PytorchSource& out, const Node& node, const Deconv3d& deconv) {
  const Deconv& plane = deconv.plane;
  deconvolve(out, node, volume_window(deconv), plane.groups, {deconv.extra, plane.extra[0], plane.extra[1]});
}

void put(PytorchSource& out, const Node& node, const Pool& pool) {
  const Shape& input = out.shape(node.inputs[0]);
  if (pool.is_global(input)) {
    return out.assign(node, "{}.{}([2, 3], True)", input_of(out, node), pool.kind == Pool::max ? "amax" : "mean");
  }
  const std::optional<bool> ceil_mode = ceil_mode_for(pool, input);
  if (!ceil_mode) fail<Unsupported>("an average pooling with dilation");
  pool_by(out, node, pool, pool.window, *ceil_mode);
}

void put(PytorchSource& out, const Node& node, const Pool3d& pool) {
  pool_by(out, node, pool.plane, volume_window(pool), ceil_mode_for(pool, out.shape(node.inputs[0])).value());
}

void put(PytorchSource& out, const Node& node, const Lrn& lrn) {
  out.assign(node, "F.local_response_norm({}, {}, {}, {}, {})", input_of(out, node), lrn.size, python_number(lrn.alpha),
             python_number(lrn.beta), python_number(lrn.bias));
}

void put(PytorchSource& out, const Node& node, const Resize& resize) {
  const std::optional<std::string> mode = interpolation_for(resize, out.shape(node.inputs[0]));
  if (!mode) fail_lacking(node);
  out.assign(node, "F.interpolate({}, [{}, {}], {})", input_of(out, node), resize.axes[0].size, resize.axes[1].size,
             *mode);
}

void put(PytorchSource& out, const Node& node, const Gemm& /*op*/) {
  out.assign(node, "F.linear({}, {}, {})", input_of(out, node), out.parameter(out.graph().weights(node)),
             bias_of(out, node));
}

void put(PytorchSource& out, const Node& node, const MatMul& matmul) {
  out.assign(node, "{}{} @ {}{}", input_of(out, node), matmul.transposes_left ? ".mT" : "", input_of(out, node, 1),
             matmul.transposes_right ? ".mT" : "");
}

// A query that its mask hides from every key gets zeros, as a guarded Attention wants.
void put(PytorchSource& out, const Node& node, const Attention& attention) {
  const bool joins_heads = out.shape(node.inputs[0]).size() == 3;
  const auto by_head = [&](std::size_t input) {
    const std::string x = input_of(out, node, input);
    const Index heads = input == 0 ? attention.heads : attention.key_heads;
    return joins_heads ? fmt::format("{}.unflatten(2, [{}, -1]).transpose(1, 2)", x, heads) : x;
  };
  std::string masking = fmt::format("is_causal={}", python_bool(attention.causal));
  if (node.inputs.size() > 3) {
    masking = "attn_mask=" + input_of(out, node, 3);
    if (attention.causal) {  // it takes only one of the two
      const auto tokens = [&](std::size_t input) { return out.shape(node.inputs[input]).end()[-2]; };
      masking +=
          fmt::format(" + {}.new_full([{}, {}], float('-inf')).triu(1)", input_of(out, node, 3), tokens(0), tokens(1));
    }
  }
  out.assign(node, "F.scaled_dot_product_attention({}, {}, {}, {}, scale={}{}){}", by_head(0), by_head(1), by_head(2),
             masking, python_number(attention.scale), attention.heads != attention.key_heads ? ", enable_gqa=True" : "",
             joins_heads ? ".transpose(1, 2).flatten(2)" : "");
}

void put(PytorchSource& out, const Node& node, const Recurrent& recurrent) {
  const auto weights = [&](std::size_t input) {
    return out.tensor(out.writing().constant(node.inputs[input]).value());
  };
  const std::string layer =
      out.member(fmt::format("Recurrent('{}', {}, {}, {}, {})", std::array{"RNN", "GRU", "LSTM"}[recurrent.kind],
                             python_bool(recurrent.reverse), weights(1), weights(2), weights(3)));
  out.assign(node, "{}({}, {})", layer, input_of(out, node), input_of(out, node, 4));
}

void put(PytorchSource& out, const Node& node, const Activation& activation) {
  const std::string x = input_of(out, node);
  const std::string a = python_number(activation.a);
  const std::string b = python_number(activation.b);
  const bool is_usual = activation.a == kUsualHardSwish.a && activation.b == kUsualHardSwish.b;
  const std::string gate =
      is_usual ? fmt::format("F.hardsigmoid({})", x) : fmt::format("({} * {} + {}).clamp(0, 1)", x, a, b);
  if (activation == Activation::relu()) return out.assign(node, "F.relu({})", x);
  switch (activation.kind) {
    case Activation::none: return out.assign(node.output(), x);
    case Activation::clamp: return out.assign(node, "{}.clamp({}, {})", x, a, b);
    case Activation::leaky: return out.assign(node, "F.leaky_relu({}, {})", x, a);
    case Activation::hard_sigmoid: return out.assign(node.output(), gate);
    case Activation::hard_swish:
      return out.assign(node.output(), is_usual ? fmt::format("F.hardswish({})", x) : x + " * " + gate);
    case Activation::sigmoid: return out.assign(node, "{}.sigmoid()", x);
    case Activation::swish: return out.assign(node, "F.silu({})", x);
    case Activation::tanh: return out.assign(node, "{}.tanh()", x);
    case Activation::exp: return out.assign(node, "{}.exp()", x);
  }
}

void put(PytorchSource& out, const Node& node, const Unary& unary) {
  static const std::map<Unary::Kind, std::string> functions = {
      {Unary::abs, "torch.abs"},       {Unary::sqrt, "torch.sqrt"},   {Unary::reciprocal, "torch.reciprocal"},
      {Unary::log, "torch.log"},       {Unary::erf, "torch.erf"},     {Unary::gelu, "F.gelu"},
      {Unary::softplus, "F.softplus"}, {Unary::mish, "F.mish"},       {Unary::floor, "torch.floor"},
      {Unary::ceil, "torch.ceil"},     {Unary::round, "torch.round"}, {Unary::sign, "torch.sign"},
      {Unary::sin, "torch.sin"},       {Unary::cos, "torch.cos"}};
  const std::string x = input_of(out, node);
  if (unary.kind == Unary::power) return out.assign(node, "{}.pow({})", x, python_number(unary.a));
  if (unary.kind == Unary::elu) return out.assign(node, "F.elu({}, {})", x, python_number(unary.a));
  if (unary.kind == Unary::gelu_tanh) return out.assign(node, "F.gelu({}, approximate='tanh')", x);
  if (!functions.contains(unary.kind)) fail_lacking(node);
  out.assign(node, "{}({})", functions.at(unary.kind), x);
}

void put(PytorchSource& out, const Node& node, const Binary& binary) {
  const DataType type = out.writing().type(node.output());
  const bool is_arithmetic = binary.kind <= Binary::divide;
  const auto term = [&](std::size_t input) {
    const std::optional<Constant>& known = out.writing().constant(node.inputs[input]);
    const bool is_number = is_arithmetic && !is_integral(type) && known && known->size() == 1;
    return is_number ? python_number(known->values()[0]) : input_of(out, node, input);
  };
  const std::string x = term(0);
  const std::string y = term(1);
  if (binary.kind == Binary::divide && is_integral(type)) {
    return out.assign(node, "{0}.div({1}.masked_fill({1} == 0, 1), rounding_mode='trunc') * ({1} != 0)", x, y);
  }
  if (is_arithmetic) return out.assign(node, "{} {} {}", x, std::array{'+', '-', '*', '/'}[binary.kind], y);
  if (binary.kind == Binary::prelu) return out.assign(node, "torch.where({0} < 0, {0} * {1}, {0})", x, y);
  if (type == DataType::boolean) return out.assign(node, "{} {} {}", x, binary.kind == Binary::max ? '|' : '&', y);
  out.assign(node, "torch.{}({}, {})", binary.kind == Binary::max ? "maximum" : "minimum", x, y);
}

// An integer's remainder by 1 is the 0 that a divisor of 0 must give.
void put(PytorchSource& out, const Node& node, const Modulo& modulo) {
  const std::string y = input_of(out, node, 1);
  out.assign(node, "{}.{}({})", input_of(out, node), modulo.truncated ? "fmod" : "remainder",
             is_integral(out.writing().type(node.output())) ? fmt::format("{0}.masked_fill({0} == 0, 1)", y) : y);
}

void put(PytorchSource& out, const Node& node, const Compare& compare) {
  out.assign(node, "{} {} {}", input_of(out, node), std::array{"==", "!=", "<", "<=", ">", ">="}[compare.kind],
             input_of(out, node, 1));
}

void put(PytorchSource& out, const Node& node, const Where& /*op*/) {
  out.assign(node, "torch.where({}, {}, {})", input_of(out, node), input_of(out, node, 1), input_of(out, node, 2));
}

void put(PytorchSource& out, const Node& node, const Cast& cast) {
  out.assign(node, "{}.to({}){}", input_of(out, node), torch_type(cast.to), is_integral(cast.to) ? "" : ".float()");
}

void put(PytorchSource& out, const Node& node, const Reduce& reduce) {
  const std::string x = input_of(out, node);
  const std::string type = torch_type(out.writing().type(node.output()));  // or integers would be widened
  Shape axes(reduce.axes.size());
  std::iota(axes.begin(), axes.end(), reduce.axes.begin);
  if (axes.empty()) return out.assign(node.output(), x);
  if (reduce.kind == Reduce::product) {
    return out.assign(node, "{}.flatten({}, {}).prod({}, dtype={}).reshape({})", x, axes.front(), axes.back(),
                      axes.front(), type, python_list(out.shape(node.output())));
  }
  out.assign(node, "{}.{}({}, True{})", x, std::array{"sum", "mean", "amax", "amin"}[reduce.kind], python_list(axes),
             reduce.kind == Reduce::sum ? ", dtype=" + type : "");
}

void put(PytorchSource& out, const Node& node, const Softmax& softmax) {
  out.assign(node, "{}.softmax({})", input_of(out, node), softmax.axis);
}

Range axes_from(const Graph& graph, const Node& node, Index first) {
  return {first, std::ssize(graph.shape(node.output()))};
}

std::string sizes_from(const Graph& graph, const Node& node, Index first) {
  const Shape& shape = graph.shape(node.output());
  return python_list({shape.begin() + first, shape.end()});
}

// The scale or the shift.
std::string norm_parameter(PytorchSource& out, const Node& node, std::size_t input, Range axes) {
  return input < node.inputs.size() ? out.parameter(norm_operand(out.graph(), node, input, axes).value()) : "None";
}

void put(PytorchSource& out, const Node& node, const Normalize& norm) {
  out.assign(node, "F.layer_norm({}, {}, eps={})", input_of(out, node), sizes_from(out.graph(), node, norm.axis),
             python_number(norm.epsilon));
}

void put(PytorchSource& out, const Node& node, const LayerNorm& norm) {
  const Range axes = axes_from(out.graph(), node, norm.axis);
  out.assign(node, "F.layer_norm({}, {}, {}, {}, {})", input_of(out, node), sizes_from(out.graph(), node, norm.axis),
             norm_parameter(out, node, 1, axes), norm_parameter(out, node, 2, axes), python_number(norm.epsilon));
}

void put(PytorchSource& out, const Node& node, const RmsNorm& norm) {
  out.assign(node, "F.rms_norm({}, {}, {}, {})", input_of(out, node), sizes_from(out.graph(), node, norm.axis),
             norm_parameter(out, node, 1, axes_from(out.graph(), node, norm.axis)), python_number(norm.epsilon));
}

void put(PytorchSource& out, const Node& node, const GroupNorm& norm) {
  out.assign(node, "torch.group_norm({}, {}, {}, {}, {})", input_of(out, node), norm.groups,
             norm_parameter(out, node, 1, {1, 2}), norm_parameter(out, node, 2, {1, 2}), python_number(norm.epsilon));
}

void put(PytorchSource& out, const Node& node, const TopK& top) {
  out.assign(node, "{}.{}", input_of(out, node),
             top.count == 1 ? fmt::format("{}({}, True)", top.largest ? "max" : "min", top.axis)
                            : fmt::format("topk({}, {}, {})", top.count, top.axis, python_bool(top.largest)));
}

void put(PytorchSource& out, const Node& node, const CumSum& sums) {
  const std::string flip = sums.reverse ? fmt::format(".flip({})", sums.axis) : "";
  std::string x = input_of(out, node) + flip;
  if (sums.exclusive) {
    Shape before(out.shape(node.output()).size());
    Shape after = before;
    before[sums.axis] = 1;
    after[sums.axis] = -1;
    x = padded(x, before, after);
  }
  out.assign(node, "{}.cumsum({}, dtype={}){}", x, sums.axis, torch_type(out.writing().type(node.output())), flip);
}

void put(PytorchSource& out, const Node& node, const Concat& concat) {
  std::vector<std::string> parts(node.inputs.size());
  std::ranges::transform(node.inputs, parts.begin(), [&](ValueId part) { return out.operand(part); });
  out.assign(node, "torch.cat([{}], {})", fmt::join(parts, ", "), concat.axis);
}

// PyTorch's slices only go forwards.
void put(PytorchSource& out, const Node& node, const Slice& part) {
  if (part.step == 0) {
    return out.assign(node, "{}.narrow({}, {}, 1).expand({})", input_of(out, node), part.axis, part.begin,
                      python_list(out.shape(node.output())));
  }
  const Index last = part.begin + (part.count - 1) * part.step;
  const std::string range =
      fmt::format("{}:{}:{}", std::min(part.begin, last), std::max(part.begin, last) + 1, std::abs(part.step));
  out.assign(node, "{}{}", indexed(input_of(out, node), part.axis, range),
             part.step < 0 ? fmt::format(".flip({})", part.axis) : "");
}

void put(PytorchSource& out, const Node& node, const Gather& gather) {
  out.assign(node.output(), indexed(input_of(out, node), gather.axis, input_of(out, node, 1) + ".long()"));
}

void put(PytorchSource& out, const Node& node, const Scatter& scatter) {
  const std::string x = input_of(out, node);
  const std::string positions = fmt::format("{}.long() % {}", input_of(out, node, 1), out.shape(node.output())[0]);
  const std::string updates = input_of(out, node, 2);
  if (scatter.kind == Scatter::replace || scatter.kind == Scatter::add) {
    return out.assign(node, "{}.index_put([{}], {}, {})", x, positions, updates,
                      python_bool(scatter.kind == Scatter::add));
  }
  out.assign(node, "{}.index_reduce(0, {}, {}, '{}')", x, positions, updates,
             std::array{"prod", "amax", "amin"}[scatter.kind - Scatter::multiply]);
}

void put(PytorchSource& out, const Node& node, const Pad& pad) {
  out.assign(node.output(), padded(input_of(out, node), pad.before, pad.after, python_number(pad.value)));
}

void put(PytorchSource& out, const Node& node, const Transpose& transpose) {
  out.assign(node, "{}.permute({})", input_of(out, node), python_list(transpose.order));
}

void put(PytorchSource& out, const Node& node, const Reshape& reshape) {
  out.assign(node, "{}.reshape({})", input_of(out, node), python_list(reshape.shape));
}

void put(PytorchSource& out, const Node& node, const Shuffle& shuffle) {
  out.assign(node, "{}.unflatten(1, [{}, -1]).transpose(1, 2).flatten(1, 2)", input_of(out, node), shuffle.groups);
}

// F.pixel_shuffle has the channels in another order.
void put(PytorchSource& out, const Node& node, const DepthToSpace& spread) {
  out.assign(node, "{}.unflatten(1, [{}, {}, -1]).permute(0, 3, 4, 1, 5, 2).reshape({})", input_of(out, node),
             spread.block[0], spread.block[1], python_list(out.shape(node.output())));
}

template <class Other>
void put(PytorchSource& /*out*/, const Node& node, const Other& /*op*/) {
  fail_lacking(node);
}

// Whether torch.nn has it as a layer.
bool is_usual_recurrent(const Graph& graph, const Node& node, const Recurrent& recurrent) {
  const auto is_constant = [&](ValueId value) { return graph.values[value].constant.has_value(); };
  const bool has_peepholes = node.inputs.size() > 5;
  return !has_peepholes && std::ranges::all_of(std::span(node.inputs).subspan(1, 3), is_constant) &&
         recurrent.activations == Recurrent().activations && std::isinf(recurrent.clip) && !recurrent.couples_gates &&
         (recurrent.kind != Recurrent::gru || recurrent.resets_after_product);
}

bool is_whole_in_pytorch(const Graph& graph, const Node& node) {
  const auto has_parameters = [&](Range axes) {
    return norm_operand(graph, node, 1, axes) && norm_operand(graph, node, 2, axes);
  };
  if (const auto* norm = operator_of<LayerNorm>(&node)) return has_parameters(axes_from(graph, node, norm->axis));
  if (const auto* norm = operator_of<RmsNorm>(&node)) return has_parameters(axes_from(graph, node, norm->axis));
  if (is_one_of<GroupNorm>(node)) return has_parameters({1, 2});
  if (const auto* recurrent = operator_of<Recurrent>(&node)) return is_usual_recurrent(graph, node, *recurrent);
  if (const auto* pool = operator_of<Pool3d>(&node))
    return ceil_mode_for(*pool, graph.shape(node.inputs[0])).has_value();
  return is_one_of<Attention, MatMul, Conv3d, Deconv3d, CumSum>(node);
}

bool needs_parts_in_pytorch(const Graph& graph, const Node& node) {
  const Shape& input = graph.shape(node.inputs[0]);
  if (const auto* pool = operator_of<Pool>(&node)) return !ceil_mode_for(*pool, input).has_value();
  const auto* resize = operator_of<Resize>(&node);
  return resize != nullptr && !interpolation_for(*resize, input);
}

Written write_module(const Graph& graph, const Path& name) {
  Writing writing(decompose_nodes(graph, needs_parts_in_pytorch), sanitizer_keeping(""));
  PytorchSource out(writing);
  writing.write_nodes("PyTorch",
                      [&](const Node& node) { std::visit([&](const auto& op) { put(out, node, op); }, node.op); });
  return std::move(out).finish(name);
}

}  // namespace

const Format& pytorch_module_format() {
  static const Format format = {.name = "pytorch",
                                .extensions = {".py"},
                                .write = write_module,
                                .has_types = true,
                                .keeps_whole = is_whole_in_pytorch};
  return format;
}

}  // namespace ridge
