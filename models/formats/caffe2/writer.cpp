#include "models/formats/caffe2/writer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graphs/passes/decompose.h"
#include "models/formats/caffe2/files.h"
#include "models/formats/common/protobuf.h"
#include "models/formats/common/writing.h"
#include "support/error.h"

namespace ridge::caffe2 {
namespace {

using ArgumentValues = std::map<std::string, std::variant<Index, float, Shape>>;
using Names = std::vector<std::string>;

schema::Operator& append_operator(schema::Net& net, const std::string& type, const Names& inputs,
                                  const std::string& output, const ArgumentValues& arguments) {
  schema::Operator& op = *net.add_op();
  op.set_type(type);
  for (const std::string& input : inputs) op.add_input(input);
  op.add_output(output);
  for (const auto& [name, value] : arguments) {
    schema::Argument& argument = *op.add_arg();
    argument.set_name(name);
    if (const auto* integer = std::get_if<Index>(&value)) argument.set_i(*integer);
    if (const auto* real = std::get_if<float>(&value)) argument.set_f(*real);
    if (const auto* list = std::get_if<Shape>(&value)) argument.mutable_ints()->Add(list->begin(), list->end());
  }
  return op;
}

ArgumentValues window_arguments(const Window& window) {
  const auto& [down, across] = window;
  ArgumentValues arguments = {{"kernels", Shape{down.kernel, across.kernel}},
                              {"strides", Shape{down.stride, across.stride}},
                              {"pads", Shape{down.pad_before, across.pad_before, down.pad_after, across.pad_after}}};
  if (is_dilated(window)) arguments["dilations"] = Shape{down.dilation, across.dilation};
  return arguments;
}

// Caffe2 resizes by factors. These give the same pixels, if any do.
std::optional<std::array<float, 2>> resizing_factors(const Resize& resize, const Shape& input) {
  const bool nearest = resize.kind == Resize::nearest;
  if (!samples_as(resize, input, nearest ? Sampling::asymmetric : Sampling::align_corners)) return std::nullopt;
  std::array<float, 2> factors{};
  for (const int axis : {0, 1}) {
    const Index size = resize.axes[axis].size;
    if (nearest && size % input[2 + axis] != 0) return std::nullopt;
    factors[axis] = (static_cast<float>(size) + (nearest ? 0 : 0.5F)) / static_cast<float>(input[2 + axis]);
  }
  return factors;
}

class NetWriter {
 public:
  explicit NetWriter(Graph graph) : writing_(std::move(graph), sanitizer_keeping("-./:")) {}

  Written write(const Path& name) {
    predict_.set_name("network");
    std::map<std::string, Shape> input_shapes;
    for (const Port& port : writing_.graph().inputs) {
      const Shape& shape = input_shapes[writing_.name(port.value)] = writing_.shape(port.value);
      predict_.add_external_input(writing_.name(port.value));
      append_operator(init_, "ConstantFill", {}, writing_.name(port.value), {{"shape", shape}});
    }
    for (const Port& port : writing_.graph().outputs) predict_.add_external_output(writing_.name(port.value));
    writing_.write_nodes("Caffe2", [&](const Node& node) {
      node_ = &node;
      std::visit([&](const auto& op) { put(op); }, node.op);
    });
    const Path file = name.has_extension() ? name : name / "predict_net.pb";
    Written written = writing_.ports();
    written.files = {
        {file, message_for(file, predict_)},
        {file.parent_path() / init_net_name(file), message_bytes(init_), mark_in_field(schema::Net::kNameFieldNumber)}};
    // Weights are filled just as inputs are, so the nets alone show only an image that the first operator takes.
    const auto& [first_name, first_shape] = *input_shapes.begin();
    const bool is_plain = input_shapes.size() == 1 && first_shape.size() == 4 && predict_.op(0).input(0) == first_name;
    if (!is_plain) written.files.push_back({file.parent_path() / kValueInfo, value_info_text(input_shapes)});
    return written;
  }

 private:
  const Shape& input_shape() const { return writing_.shape(node_->inputs[0]); }
  const Constant& node_weights() const { return writing_.graph().weights(*node_); }
  std::optional<Constant> node_bias() const { return writing_.graph().parameters(*node_).bias; }

  std::string fill(const std::string& role, const Constant& constant) {
    std::string name = writing_.fresh_name(node_->name + "_" + role);
    schema::Argument& values =
        *append_operator(init_, "GivenTensorFill", {}, name, {{"shape", constant.shape()}}).add_arg();
    values.set_name("values");
    values.mutable_floats()->Resize(static_cast<int>(constant.size()), 0);
    constant.read(0, {values.mutable_floats()->mutable_data(), static_cast<std::size_t>(constant.size())});
    predict_.add_external_input(name);
    return name;
  }

  std::string operand(ValueId value) {
    const std::optional<Constant>& constant = writing_.constant(value);
    if (!constant) return writing_.result_name(value);
    if (!filled_.contains(value)) filled_[value] = fill("constant", *constant);
    return filled_[value];
  }

  // For Max and Min, which do not broadcast. An addition of zeros does.
  std::string whole_operand(ValueId value) {
    const Shape& whole = writing_.shape(node_->output());
    if (writing_.shape(value) == whole) return operand(value);
    std::string name = writing_.fresh_name(node_->name + "_broadcast");
    append_operator(predict_, "Add", {operand(value), fill("zeros", Constant::filled(whole, 0))}, name, {});
    return name;
  }

  // The current node as one operator, with `more` after its own inputs.
  schema::Operator& as(const std::string& type, const ArgumentValues& arguments = {}, const Names& more = {}) {
    Names inputs;
    for (const ValueId input : node_->value_inputs()) inputs.push_back(operand(input));
    inputs.insert(inputs.end(), more.begin(), more.end());
    return append_operator(predict_, type, inputs, writing_.result_name(node_->output()), arguments);
  }

  Names with_bias(const Constant& weights, Index outputs) {
    return {fill("w", weights), fill("b", node_bias().value_or(Constant::filled({outputs}, 0)))};
  }

  void put(const Conv& conv) {
    ArgumentValues arguments = window_arguments(conv.window);
    arguments["group"] = conv.groups;
    const Constant& weights = node_weights();
    as("Conv", arguments, node_bias() ? with_bias(weights, conv.channels) : Names{fill("w", weights)});
  }

  void put(const Deconv& deconv) {
    if (is_dilated(deconv.window)) fail<Unsupported>("a transposed convolution with dilation");
    ArgumentValues arguments = window_arguments(deconv.window);
    arguments.insert({{"group", deconv.groups}, {"adjs", Shape{deconv.extra[0], deconv.extra[1]}}});
    as("ConvTranspose", arguments, with_bias(filters_by_input(writing_.graph(), *node_), deconv.channels));
  }

  void put(const Gemm& gemm) {
    as("FC", {{"axis", std::ssize(input_shape()) - 1}}, with_bias(node_weights(), gemm.columns));
  }

  void put(const MatMul& /*op*/) { as("BatchMatMul"); }

  void put(const Pool& pool) {
    if (is_dilated(pool.window)) fail<Unsupported>("a pooling with dilation");
    ArgumentValues arguments = window_arguments(pool.window);
    if (pool.is_global(input_shape())) arguments = {{"global_pooling", 1}};
    if (pool.divides_by_padding(input_shape())) arguments["count_include_pad"] = 1;
    as(pool.kind == Pool::max ? "MaxPool" : "AveragePool", arguments);
  }

  // A bound that is left out would be the largest float, and so would change an infinite mask.
  void clip(ValueId x, float low, float high) {
    append_operator(predict_, "Clip", {operand(x)}, writing_.result_name(node_->output()),
                    {{"min", low}, {"max", high}});
  }

  void put(const Activation& activation) {
    const auto [kind, a, b] = activation;
    if (kind == Activation::clamp && activation != Activation::relu()) return clip(node_->inputs[0], a, b);
    static const std::map<Activation::Kind, std::string> types = {
        {Activation::clamp, "Relu"},      {Activation::leaky, "LeakyRelu"}, {Activation::hard_sigmoid, "HardSigmoid"},
        {Activation::sigmoid, "Sigmoid"}, {Activation::swish, "Swish"},     {Activation::tanh, "Tanh"},
        {Activation::exp, "Exp"}};
    ArgumentValues arguments;
    if (kind == Activation::leaky || kind == Activation::hard_sigmoid) arguments["alpha"] = a;
    if (kind == Activation::hard_sigmoid) arguments["beta"] = b;
    as(types.at(kind), arguments);
  }

  void put(const Unary& unary) {
    static const std::map<Unary::Kind, std::string> types = {
        {Unary::abs, "Abs"},   {Unary::sqrt, "Sqrt"}, {Unary::log, "Log"},     {Unary::softplus, "Softplus"},
        {Unary::erf, "Erf"},   {Unary::gelu, "Gelu"}, {Unary::floor, "Floor"}, {Unary::ceil, "Ceil"},
        {Unary::sign, "Sign"}, {Unary::sin, "Sin"},   {Unary::cos, "Cos"}};
    if (unary.kind == Unary::power) {
      as("Pow", {{"exponent", unary.a}});
    } else if (unary.kind == Unary::elu) {
      as("Elu", {{"alpha", unary.a}});
    } else {
      if (!types.contains(unary.kind)) fail_lacking(*node_);
      as(types.at(unary.kind));
    }
  }

  void put(const Binary& binary) {
    const std::optional<WithConstant> step = writing_.with_constant(*node_);
    const std::optional<Affine> chain = input_shape().size() == 4 ? writing_.channel_affine(*node_) : std::nullopt;
    const bool alike = input_shape() == writing_.shape(node_->inputs[1]);
    const bool bounds = binary.kind == Binary::max || binary.kind == Binary::min;
    if (chain) {
      writing_.absorb(*chain);
      append_operator(predict_, "AffineChannel",
                      {operand(chain->input), fill("s", chain->scale), fill("b", chain->shift)},
                      writing_.result_name(chain->output), {});
    } else if (binary.kind == Binary::prelu) {
      const Constant& slopes = step.value().constant;
      append_operator(predict_, "PRelu", {operand(step->variable), fill("slopes", slopes.reshaped({slopes.size()}))},
                      writing_.result_name(node_->output()), {});
    } else if (bounds && step && step->constant.size() == 1 && std::isfinite(step->constant.values()[0])) {
      constexpr float kAny = Activation::kUnbounded;
      const float bound = step->constant.values()[0];
      clip(step->variable, binary.kind == Binary::max ? bound : -kAny, binary.kind == Binary::min ? bound : kAny);
    } else if (bounds) {
      append_operator(predict_, binary.kind == Binary::max ? "Max" : "Min",
                      {whole_operand(node_->inputs[0]), whole_operand(node_->inputs[1])},
                      writing_.result_name(node_->output()), {});
    } else {
      as(std::array{alike ? "Sum" : "Add", "Sub", "Mul", "Div"}[binary.kind]);
    }
  }

  void put(const Lrn& lrn) {
    as("LRN", {{"size", lrn.size}, {"alpha", lrn.alpha}, {"beta", lrn.beta}, {"bias", lrn.bias}});
  }

  void put(const Softmax& softmax) { as("Softmax", {{"axis", softmax.axis}}); }

  void put(const Reduce& reduce) {
    if (reduce.kind == Reduce::product) fail_lacking(*node_);
    Shape axes(reduce.axes.size());
    std::iota(axes.begin(), axes.end(), reduce.axes.begin);
    as(std::array{"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"}[reduce.kind], {{"axes", axes}});
  }

  void put(const Shuffle& shuffle) { as("ChannelShuffle", {{"group", shuffle.groups}}); }

  void put(const Resize& resize) {
    const auto [down, across] = resizing_factors(resize, input_shape()).value();
    as(resize.kind == Resize::nearest ? "ResizeNearest" : "UpsampleBilinear",
       {{"height_scale", down}, {"width_scale", across}});
  }

  void put(const Concat& concat) {
    as("Concat", {{"axis", concat.axis}}).add_output(writing_.fresh_name(node_->name + "_sizes"));
  }

  void put(const Slice& part) {
    Shape starts(input_shape().size(), 0);
    Shape ends(input_shape().size(), -1);
    starts[part.axis] = part.begin;
    ends[part.axis] = part.begin + part.count;
    as("Slice", {{"starts", starts}, {"ends", ends}});
  }

  void put(const Pad& pad) {
    if (pad.before.size() != 4 || pad.before[0] + pad.before[1] + pad.after[0] + pad.after[1] > 0) {
      fail<Unsupported>("padding other than around an image");
    }
    as("PadImage", {{"pads", Shape{pad.before[2], pad.before[3], pad.after[2], pad.after[3]}}, {"value", pad.value}});
  }

  void put(const Transpose& transpose) { as("Transpose", {{"axes", transpose.order}}); }

  void put(const Reshape& reshape) {
    if (reshape.shape.empty()) fail<Unsupported>("a tensor without axes");
    as("Reshape", {{"shape", reshape.shape}}).add_output(writing_.fresh_name(node_->name + "_old_shape"));
  }

  template <class Other>
  void put(const Other& /*op*/) {
    fail_lacking(*node_);
  }

  Writing writing_;
  schema::Net predict_;
  schema::Net init_;
  std::map<ValueId, std::string> filled_;  // the constants in `init_`
  const Node* node_ = nullptr;
};

bool needs_decomposition(const Graph& graph, const Node& node) {
  const Shape& input = graph.shape(node.inputs[0]);
  if (const auto* pool = operator_of<Pool>(&node)) {
    return pads_past_kernel(pool->window) || counts_part_of_padding(*pool, input);
  }
  if (const auto* activation = operator_of<Activation>(&node)) return activation->kind == Activation::hard_swish;
  if (const auto* unary = operator_of<Unary>(&node)) {
    return unary->kind == Unary::gelu_tanh || unary->kind == Unary::mish || unary->kind == Unary::reciprocal;
  }
  // Caffe2's softmax takes all the axes from its own on together.
  if (const auto* softmax = operator_of<Softmax>(&node))
    return element_count(std::span(input).subspan(softmax->axis + 1)) > 1;
  if (const auto* resize = operator_of<Resize>(&node)) return !resizing_factors(*resize, input);
  if (operator_of<Binary>(&node) != nullptr) return !has_channel_slopes(graph, node);
  return is_one_of<Normalize, DepthToSpace, Gather, Slice>(node);
}

}  // namespace

Written write(const Graph& graph, const Path& name) {
  return NetWriter(decompose_nodes(graph, needs_decomposition)).write(name);
}

}  // namespace ridge::caffe2
