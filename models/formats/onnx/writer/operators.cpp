#include "models/formats/onnx/writer/operators.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "models/formats/onnx/resize.h"
#include "models/formats/onnx/writer/layers.h"

namespace ridge::onnx_format::writer {
namespace {

// The modes in which ONNX Runtime gives the result of `resize`, if any do.
std::optional<Attributes> resize_attributes(const Resize& resize, const Shape& input) {
  for (const Sampling sampling : {Sampling::asymmetric, Sampling::half_pixel, Sampling::align_corners}) {
    const char* mode = std::array{"asymmetric", "half_pixel", "align_corners"}[static_cast<std::size_t>(sampling)];
    const char* rounding = sampling == Sampling::asymmetric ? "floor" : "round_prefer_ceil";
    if (resize.kind == Resize::linear && samples_as(resize, input, sampling)) {
      return Attributes{{"mode", "linear"}, {"coordinate_transformation_mode", mode}};
    }
    if (resize.kind == Resize::nearest &&
        matches_nearest_rule(resize, input, onnxruntime_nearest_rule(mode, rounding))) {
      return Attributes{{"mode", "nearest"}, {"coordinate_transformation_mode", mode}, {"nearest_mode", rounding}};
    }
  }
  return std::nullopt;
}

void put(NodeWriter& out, const Activation& activation) {
  const auto [kind, a, b] = activation;
  if (activation == Activation::relu()) return out.as("Relu");
  switch (kind) {
    case Activation::none: return out.as("Identity");
    case Activation::clamp: {
      using Limits = std::numeric_limits<float>;
      return out.as("Clip", {},
                    {out.number("min", std::max(a, Limits::lowest())), out.number("max", std::min(b, Limits::max()))});
    }
    case Activation::leaky: return out.as("LeakyRelu", {{"alpha", a}});
    case Activation::hard_sigmoid: return out.as("HardSigmoid", {{"alpha", a}, {"beta", b}});
    case Activation::hard_swish: return out.as("HardSwish");
    case Activation::sigmoid: return out.as("Sigmoid");
    case Activation::tanh: return out.as("Tanh");
    case Activation::exp: return out.as("Exp");
    default: fail_lacking(out.node());
  }
}

void put(NodeWriter& out, const Unary& unary) {
  static const std::map<Unary::Kind, std::string> types = {
      {Unary::abs, "Abs"},   {Unary::sqrt, "Sqrt"},   {Unary::reciprocal, "Reciprocal"}, {Unary::log, "Log"},
      {Unary::erf, "Erf"},   {Unary::gelu, "Gelu"},   {Unary::softplus, "Softplus"},     {Unary::mish, "Mish"},
      {Unary::sin, "Sin"},   {Unary::floor, "Floor"}, {Unary::round, "Round"},           {Unary::ceil, "Ceil"},
      {Unary::sign, "Sign"}, {Unary::cos, "Cos"}};
  if (unary.kind == Unary::power) return out.as("Pow", {}, {out.number("exponent", unary.a)});
  if (unary.kind == Unary::elu) return out.as("Elu", {{"alpha", unary.a}});
  if (unary.kind == Unary::gelu_tanh) return out.as("Gelu", {{"approximate", "tanh"}});
  if (!types.contains(unary.kind)) fail_lacking(out.node());
  out.as(types.at(unary.kind));
}

void put(NodeWriter& out, const Binary& binary) {
  if (out.data_type() == DataType::boolean) return out.as(binary.kind == Binary::min ? "And" : "Or");
  const std::optional<Affine> chain = out.writing().channel_affine(out.node());
  if (!chain || chain->nodes.size() < 2 || out.input_shape().size() != 4) {
    return out.as(std::array{"Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu"}[binary.kind]);
  }
  constexpr float kEpsilon = 1.0F / 65536;  // leaves a variance of exactly 1 under the root
  out.writing().absorb(*chain);
  const Shape& channels = chain->scale.shape();
  out.make("BatchNormalization",
           {out.operand(chain->input), out.store("scale", chain->scale), out.store("shift", chain->shift),
            out.store("mean", Constant::filled(channels, 0)),
            out.store("variance", Constant::filled(channels, 1 - kEpsilon))},
           chain->output, {{"epsilon", kEpsilon}});
}

void put(NodeWriter& out, const Modulo& modulo) { out.as("Mod", {{"fmod", Index{modulo.truncated ? 1 : 0}}}); }

// Whether a comparison only tells where its first input, a boolean, is false.
bool negates(const NodeWriter& out, const Compare& compare) {
  const std::optional<Constant>& other = out.writing().constant(out.node().inputs[1]);
  return compare.kind == Compare::equal && out.data_type() == DataType::boolean && other && other->size() == 1 &&
         other->integers()[0] == 0;
}

void put(NodeWriter& out, const Compare& compare) {
  if (negates(out, compare)) return out.make("Not", {out.operand(out.node().inputs[0])}, out.node().output());
  if (compare.kind == Compare::not_equal && out.node().inputs[0] == out.node().inputs[1] &&
      !is_integral(out.data_type())) {
    return out.make("IsNaN", {out.operand(out.node().inputs[0])}, out.node().output());
  }
  if (compare.kind == Compare::not_equal && out.data_type() != DataType::boolean) {
    const std::string equal = out.add_part("Equal", out.operands(out.data_type()), "equal");
    return out.make("Not", {equal}, out.node().output());
  }
  const std::string type = std::array{"Equal", "Xor", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}[compare.kind];
  out.make(type, out.operands(working_type(type, out.data_type())), out.node().output());
}

void put(NodeWriter& out, const Where& /*op*/) { out.as("Where"); }

void put(NodeWriter& out, const Cast& cast) {
  const std::string input = out.operand(out.node().inputs[0]);
  const bool rounds = cast.to == DataType::f16 || cast.to == DataType::bf16;
  out.make_by_cast(rounds ? out.with_type(input, cast.to) : input, out.node().output());
}

void put(NodeWriter& out, const TopK& top) {
  const ValueId values = out.node().outputs[0];
  const ValueId positions = out.node().outputs[1];
  if (top.count == 1 && !out.writing().is_read(values)) {
    const std::string type = top.largest ? "ArgMax" : "ArgMin";
    return out.make(type, out.operands(working_type(type, out.data_type())), positions, {{"axis", top.axis}});
  }
  const DataType working = working_type("TopK", out.data_type());
  const bool is_final = working == out.data_type() && out.writing().quantization(values) == nullptr;
  const std::string found = out.add("TopK", {out.operands(working)[0], out.integers("count", {top.count})},
                                    is_final ? out.name_of(values) : out.fresh_name("values"),
                                    {{"axis", top.axis}, {"largest", Index{top.largest ? 1 : 0}}});
  out.add_output(out.name_of(positions));
  if (working != out.data_type()) return out.make_by_cast(found, values);
  if (!is_final) out.add_rounding(found, values);
}

void put(NodeWriter& out, const Lrn& lrn) {
  out.as("LRN", {{"size", lrn.size}, {"alpha", lrn.alpha}, {"beta", lrn.beta}, {"bias", lrn.bias}});
}

void put(NodeWriter& out, const Softmax& softmax) { out.as("Softmax", {{"axis", softmax.axis}}); }

void put(NodeWriter& out, const Reduce& reduce) {
  const std::string type = std::array{"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"}[reduce.kind];
  Shape axes(reduce.axes.size());
  std::iota(axes.begin(), axes.end(), reduce.axes.begin);
  if (reduce.kind == Reduce::mean && out.input_shape().size() == 4 && axes == Shape{2, 3})
    return out.as("GlobalAveragePool");
  if (reduce.kind == Reduce::sum || out.operator_set() >= 18) return out.as(type, {}, {out.integers("axes", axes)});
  out.as(type, {{"axes", axes}});
}

void put(NodeWriter& out, const Normalize& normalize) {
  const Shape sizes(out.input_shape().begin() + normalize.axis, out.input_shape().end());
  Affine chain = out.writing().affine_from(out.writing().fusable_reader(out.node().output()),
                                           {normalize.axis, std::ssize(out.input_shape())});
  if (chain.nodes.empty()) chain = {{}, 0, out.node().output(), Constant::filled(sizes, 1), Constant::filled(sizes, 0)};
  out.writing().absorb(chain);
  out.make("LayerNormalization",
           {out.operand(out.node().inputs[0]), out.store("scale", chain.scale.reshaped(sizes)),
            out.store("shift", chain.shift.reshaped(sizes))},
           chain.output, {{"axis", normalize.axis}, {"epsilon", normalize.epsilon}});
}

void put(NodeWriter& out, const RmsNorm& norm) {
  const Range axes{norm.axis, std::ssize(out.input_shape())};
  const Constant scale = norm_operand(out.graph(), out.node(), 1, axes).value();
  out.make("RMSNormalization", {out.operand(out.node().inputs[0]), out.store("scale", scale)}, out.node().output(),
           {{"axis", norm.axis}, {"epsilon", norm.epsilon}});
}

// With several channels to a group it is written as PyTorch does, which ONNX Runtime runs twice as fast as it does
// GroupNormalization.
void put(NodeWriter& out, const GroupNorm& norm) {
  const Node& node = out.node();
  const Shape& shape = out.input_shape();
  const Attributes attributes = {{"epsilon", norm.epsilon}};
  const std::optional<Constant> scale = norm_operand(out.graph(), node, 1, {1, 2});
  const std::optional<Constant> shift = norm_operand(out.graph(), node, 2, {1, 2});
  if (norm.groups == shape[1] && shape.size() > 2 && scale && shift) {
    return out.make("InstanceNormalization",
                    {out.operand(node.inputs[0]), out.store("scale", *scale), out.store("shift", *shift)},
                    node.output(), attributes);
  }
  const Names grouped = {
      out.reshaped_operand(node.inputs[0], {shape[0], norm.groups, element_count(shape) / shape[0] / norm.groups}),
      out.store("ones", Constant::filled({norm.groups}, 1)), out.store("zeros", Constant::filled({norm.groups}, 0))};
  Names inputs = {out.add_part("InstanceNormalization", grouped, "normalized", attributes),
                  out.integers("shape", shape)};
  constexpr std::array kSteps = {"Reshape", "Mul", "Add"};
  for (std::size_t i = 1; i < node.inputs.size(); ++i) {
    inputs = {out.add_part(kSteps[i - 1], inputs, "part"), out.operand(node.inputs[i])};
  }
  out.make(kSteps[node.inputs.size() - 1], inputs, node.output());
}

void put(NodeWriter& out, const CumSum& sums) {
  out.as("CumSum", {{"exclusive", Index{sums.exclusive ? 1 : 0}}, {"reverse", Index{sums.reverse ? 1 : 0}}},
         {out.store("axis", Constant::filled({}, DataType::i64, sums.axis))});
}

void put(NodeWriter& out, const MatMul& /*op*/) { out.as("MatMul"); }

void put(NodeWriter& out, const DepthToSpace& spread) { out.as("DepthToSpace", {{"blocksize", spread.block[0]}}); }

// With five axes, as exporters write it and runtimes recognise it.
void put(NodeWriter& out, const Shuffle& shuffle) {
  const auto [batch, channels, height, width] = ImageShape(out.input_shape());
  const std::string grouped =
      out.add_part("Reshape",
                   {out.operand(out.node().inputs[0]),
                    out.integers("groups", {batch, shuffle.groups, channels / shuffle.groups, height, width})},
                   "grouped");
  const std::string swapped = out.add_part("Transpose", {grouped}, "swapped", {{"perm", Shape{0, 2, 1, 3, 4}}});
  out.make("Reshape", {swapped, out.integers("shape", out.input_shape())}, out.node().output());
}

void put(NodeWriter& out, const Resize& resize) {
  out.as("Resize", resize_attributes(resize, out.input_shape()).value(),
         {"", "", out.integers("sizes", out.writing().shape(out.node().output()))});
}

void put(NodeWriter& out, const Concat& concat) { out.as("Concat", {{"axis", concat.axis}}); }

void put(NodeWriter& out, const Slice& part) {
  // An LSTM is written as its steps alone, unless its cell is read.
  const Node* source = out.writing().producer(out.node().inputs[0]);
  if (operator_of<Recurrent>(source) != nullptr && !is_last_cell_read(out.graph(), *source) && part.axis == 0 &&
      part.step == 1 && part.count == out.writing().shape(source->inputs[0])[0]) {
    return out.as("Identity");
  }
  const Index end = part.begin + (part.count - 1) * part.step + (part.step > 0 ? 1 : -1);
  out.as(
      "Slice", {},
      {out.integers("starts", {part.begin}), out.integers("ends", {end < 0 ? -out.input_shape()[part.axis] - 1 : end}),
       out.integers("axes", {part.axis}), out.integers("steps", {part.step})});
}

void put(NodeWriter& out, const Gather& gather) { out.as("Gather", {{"axis", gather.axis}}); }

void put(NodeWriter& out, const Scatter& scatter) {
  Attributes attributes;
  if (scatter.kind != Scatter::replace)
    attributes["reduction"] = std::array{"none", "add", "mul", "max", "min"}[scatter.kind];
  const std::vector<ValueId>& inputs = out.node().inputs;
  out.make(
      "ScatterND",
      {out.operand(inputs[0]), out.reshaped_operand(inputs[1], {out.input_shape(1)[0], 1}), out.operand(inputs[2])},
      out.node().output(), attributes);
}

void put(NodeWriter& out, const Pad& pad) {
  Shape amounts = pad.before;
  amounts.insert(amounts.end(), pad.after.begin(), pad.after.end());
  const Tensor value = Tensor{{}, {pad.value}}.as(out.data_type()).as(working_type("Pad", out.data_type()));
  out.as("Pad", {}, {out.integers("pads", amounts), out.store("value", Constant(value))});
}

void put(NodeWriter& out, const Transpose& transpose) { out.as("Transpose", {{"perm", transpose.order}}); }

void put(NodeWriter& out, const Reshape& reshape) {
  if (reshape.shape == out.input_shape()) return out.as("Identity");
  if (reshape.shape.size() == 2 && !out.input_shape().empty() && reshape.shape[0] == out.input_shape()[0])
    return out.as("Flatten");
  out.as("Reshape", {}, {out.integers("shape", reshape.shape)});
}

template <class Other>
void put(NodeWriter& out, const Other& /*op*/) {
  fail_lacking(out.node());
}

}  // namespace

void put_node(NodeWriter& out) {
  std::visit([&](const auto& op) { put(out, op); }, out.node().op);
}

bool has_resize_modes(const Resize& resize, const Shape& input) { return resize_attributes(resize, input).has_value(); }

}  // namespace ridge::onnx_format::writer
