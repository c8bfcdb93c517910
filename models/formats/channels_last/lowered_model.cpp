#include "models/formats/channels_last/lowered_model.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "graphs/passes/decompose.h"
#include "graphs/passes/passes.h"
#include "graphs/precision/precision.h"
#include "models/formats/channels_last/engine_types.h"
#include "models/formats/channels_last/views.h"
#include "models/formats/common/nearest_resize.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::channels_last {
namespace {

using TensorId = LoweredModel::TensorId;

std::string node_name_for(std::string name) {
  name = safe_name(std::move(name), "-./");
  return std::isalnum(name[0]) != 0 ? name : "t" + name;
}

// "SAME" or "VALID", if either gives the window.
std::optional<std::string> named_padding(const Window& window, const Shape& input) {
  const auto on_both_axes = [&](const auto& usual) {
    return slide_alike(window[0], usual(window[0], input[2]), input[2]) &&
           slide_alike(window[1], usual(window[1], input[3]), input[3]);
  };
  if (on_both_axes([](const Slide& s, Index /*size*/) { return Slide{s.kernel, s.stride, s.dilation}; }))
    return "VALID";
  if (on_both_axes([](const Slide& s, Index size) { return s.padded_same(size); })) return "SAME";
  return std::nullopt;
}

Settings window_settings(const Window& window, const Shape& input) {
  const auto& [down, across] = window;
  Settings settings;
  settings.lists["strides"] = {1, down.stride, across.stride, 1};
  if (is_dilated(window)) settings.lists["dilations"] = {1, down.dilation, across.dilation, 1};
  settings.words["padding"] = named_padding(window, input).value_or("EXPLICIT");
  if (settings.word("padding") == "EXPLICIT") {
    settings.lists["explicit_paddings"] = {0, 0, down.pad_before, down.pad_after, across.pad_before, across.pad_after,
                                           0, 0};
  }
  return settings;
}

bool takes_depthwise_kernel(const Conv& conv, const Shape& input, bool is_lite) {
  // TensorFlow's has one stride and no dilation.
  const bool is_plain = conv.window[0].stride == conv.window[1].stride && !is_dilated(conv.window);
  return conv.groups > 1 && conv.groups == input[1] && (is_plain || is_lite);
}

std::string fusable_name(const Activation& activation) {
  if (activation == Activation::relu()) return "Relu";
  return activation == kRelu6 ? "Relu6" : "";
}

// The options with which the engines give the result of a Resize, if any do.
std::optional<Sampling> engine_sampling(const Graph& graph, const Node& node) {
  const auto& resize = std::get<Resize>(node.op);
  const Shape& input = graph.shape(node.inputs[0]);
  if (resize.kind == Resize::linear) return sampling_of(resize, input);
  const bool holds_bytes = graph.values[node.output()].is_quantized();
  if (matches_nearest_rule(resize, input, holds_bytes ? nearest_by_fixed_point_ratio : nearest_by_ratio()))
    return Sampling::asymmetric;
  if (matches_nearest_rule(resize, input, nearest_by_ratio(false, true))) return Sampling::half_pixel;
  if (matches_nearest_rule(resize, input, nearest_by_ratio(true, false))) return Sampling::align_corners;
  return std::nullopt;
}

bool is_quantized_port(const Graph& graph, const Port& port) {
  return is_integral(port.type) && !is_integral(graph.type(port.value));
}

// A graph takes even a quantised port as real numbers, which an identity then quantises. This moves the quantisation
// back to the port, past the movements that come first.
Graph with_quantized_inputs(Graph graph) {
  const std::vector<int> readers = graph.reader_counts();
  for (const Port& port : graph.inputs) {
    if (!is_quantized_port(graph, port)) continue;
    std::vector<ValueId> chain = {port.value};
    for (const Node& node : graph.nodes) {
      if (graph.values[chain.back()].is_quantized() || readers[chain.back()] != 1) break;
      const bool keeps_values = is_identity(node) || is_one_of<Reshape, Transpose>(node);
      if (keeps_values && node.inputs[0] == chain.back()) chain.push_back(node.output());
    }
    const Value last = graph.values[chain.back()];
    if (!last.is_quantized()) continue;
    for (const ValueId value : chain) {
      graph.values[value].type = last.type;
      graph.values[value].quantization = last.quantization;
    }
  }
  return graph;
}

class ModelLowering {
 public:
  ModelLowering(Graph graph, Target target)
      : writing_(std::move(graph), node_name_for),
        views_(writing_, model_),
        target_(target),
        readers_(writing_.graph().reader_counts()) {}

  LoweredModel write() {
    model_.ports = writing_.ports();
    const Graph& graph = writing_.graph();
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) add_input(graph.inputs[i], model_.ports.inputs[i]);
    writing_.write_nodes(target_ == Target::tflite ? "TFLite" : "TensorFlow", [&](const Node& node) {
      node_ = &node;
      // So that later nodes are still checked after a refusal.
      for (const ValueId output : node.outputs) views_.place_in(output, 0, natural_order(rank(output)));
      std::visit([&](const auto& op) { put(op); }, node.op);
      if (readers_[node.output()] > 0) quantize_view(node.output());
    });
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) add_output(graph.outputs[i], model_.ports.outputs[i]);
    return std::move(model_);
  }

 private:
  ValueId x() const { return node_->inputs[0]; }
  const Shape& input_shape() const { return writing_.shape(x()); }
  Index rank(ValueId value) const { return std::ssize(writing_.shape(value)); }

  // A value that is only a view of another tensor may have a different quantisation, and then needs a step of its own.
  void quantize_view(ValueId value) {
    const Quantization* quantization = writing_.quantization(value);
    if (quantization == nullptr || model_.tensors[views_.holder(value)].quantization == *quantization) return;
    const Shape order = views_.order(value);
    const TensorId real = views_.tensor(value, order);
    model_.steps.push_back({"Identity", {real}, {views_.define(value, order)}});
  }

  // The type of a port's tensor. A port that was quantised stays so only where its value is stored in int8.
  DataType tensor_type(const Port& port) const {
    return is_integral(port.type) || is_integral(writing_.type(port.value)) ? writing_.type(port.value) : port.type;
  }

  void note_quantization(const Port& port, TensorId tensor, Written::Port& written) {
    if (!is_quantized_port(writing_.graph(), port)) return;
    written.loses_type = !model_.tensors[tensor].quantization;
    if (!written.loses_type) model_.quantized_ports[tensor] = port.type;
  }

  void add_input(const Port& port, Written::Port& written) {
    written.channels_last = rank(port.value) == 4;
    const Shape order = written.channels_last ? image_order_ : natural_order(rank(port.value));
    const TensorId tensor = views_.define(port.value, order);
    model_.tensors[tensor].type = tensor_type(port);
    views_.place_in(port.value, views_.cast(tensor, writing_.type(port.value)), order);
    note_quantization(port, tensor, written);
    model_.inputs.push_back(tensor);
  }

  // Whether a tensor can be an output as it is. TensorFlow names only the result of a step, and only one of them.
  bool can_be_output(TensorId tensor) const {
    const auto shares_its_step = [&](const LoweredModel::Step& step) {
      return step.outputs.size() > 1 && std::ranges::count(step.outputs, tensor) > 0;
    };
    return std::ranges::count(model_.inputs, tensor) + std::ranges::count(model_.outputs, tensor) == 0 &&
           !model_.tensors[tensor].constant && std::ranges::none_of(model_.steps, shares_its_step);
  }

  void add_output(const Port& port, Written::Port& written) {
    const ValueId value = port.value;
    written.channels_last = rank(value) == 4 && (port.channels_last || views_.order(value) == image_order_);
    TensorId tensor = views_.tensor(value, written.channels_last ? image_order_ : natural_order(rank(value)));
    if (!can_be_output(tensor)) tensor = views_.copy(tensor, Shape(model_.tensors[tensor].shape));
    tensor = views_.cast(tensor, tensor_type(port));
    note_quantization(port, tensor, written);
    for (LoweredModel::Tensor& other : model_.tensors) {
      if (other.name == written.name) other.name = writing_.fresh_name(written.name);
    }
    model_.tensors[tensor].name = written.name;
    model_.outputs.push_back(tensor);
  }

  // The axis order in which the node's largest input is stored, so that this input needs no transposition.
  Shape current_order() const {
    const auto weight = [&](ValueId value) {
      return writing_.constant(value) ? 0 : element_count(writing_.shape(value));
    };
    const ValueId largest = std::ranges::max(node_->value_inputs(), {}, weight);
    return writing_.constant(largest) ? natural_order(rank(largest)) : views_.order(largest);
  }

  TensorId stored(const std::string& role, const Constant& values) {
    return views_.constant(node_->name + "/" + role, values);
  }
  TensorId number(const std::string& role, float value, DataType type = DataType::f32) {
    return stored(role, Constant(Tensor{{}, {value}}.as(type)));
  }
  TensorId listed(const std::string& role, const Shape& values, const std::optional<Shape>& shape = {}) {
    return views_.integers(node_->name + "/" + role, values, shape);
  }

  std::vector<TensorId> operands(const Shape& order, const std::vector<TensorId>& more = {}) {
    std::vector<TensorId> inputs;
    for (const ValueId input : node_->value_inputs()) inputs.push_back(views_.tensor(input, order));
    inputs.insert(inputs.end(), more.begin(), more.end());
    return inputs;
  }

  // The type in which the engine is to compute the current node.
  DataType computed_in(const std::string& op) const {
    const DataType type = writing_.type(node_->value_inputs().back());
    const std::optional<DataType> found = kernel_type(target_, op, type);
    if (!found) fail<Unsupported>("{} {} on {}", op_name(node_->op), op_attributes(node_->op), type_name(type));
    return *found;
  }

  // The current node as one step on tensors in this order, between casts if the engine has it only for a wider type.
  void compute(const std::string& op, std::vector<TensorId> inputs, const Shape& order, Settings settings = {}) {
    const ValueId output = node_->output();
    const DataType own = writing_.type(node_->value_inputs().back());
    const DataType wide = computed_in(op);
    if (wide == own) {
      model_.steps.push_back({op, std::move(inputs), {views_.define(output, order)}, std::move(settings)});
      return;
    }
    for (TensorId& input : inputs) {
      if (model_.tensors[input].type == own) input = views_.cast(input, wide);
    }
    const TensorId result = views_.step(op, inputs, in_order(writing_.shape(output), order),
                                        is_one_of<Compare>(*node_) ? DataType::boolean : wide, std::move(settings));
    views_.place_in(output, views_.cast(result, writing_.type(output)), order);
  }

  // The same on the node's own inputs, and then `more`.
  void as(const std::string& op, const Shape& order, const std::vector<TensorId>& more = {}, Settings settings = {}) {
    compute(op, operands(order, more), order, std::move(settings));
  }

  // Adds a step, and fuses into it the activation that follows `output`.
  void activated(ValueId output, LoweredModel::Step step, const Shape& order, const std::optional<Shape>& shape = {}) {
    const Node* next = writing_.fusable_reader(output);
    if (const auto* activation = op_of<Activation>(next); activation != nullptr && !fusable_name(*activation).empty()) {
      step.settings.words["fused_activation"] = fusable_name(*activation);
      writing_.absorb(*next);
      output = next->output();
    }
    step.outputs = {views_.define(output, order, shape)};
    model_.steps.push_back(std::move(step));
  }

  // TFLite's own kernels need a bias.
  std::vector<TensorId> with_bias(TensorId input, const Node& node, const Constant& weights,
                                  std::size_t channel_axis = 0) {
    const Parameters parameters = writing_.graph().parameters(node);
    std::vector<TensorId> inputs = {input, stored("weights", weights)};
    if (is_int8_layer(writing_.graph(), node)) {
      model_.tensors.back().quantization = parameters.quantization;
      model_.tensors.back().channel_axis = channel_axis;
    }
    const Constant zeros = Constant::filled({writing_.graph().weights(node).shape()[0]}, 0);
    if (parameters.bias || target_ == Target::tflite) inputs.push_back(stored("bias", parameters.bias.value_or(zeros)));
    return inputs;
  }

  void put(const Conv& conv) {
    const bool depthwise = takes_depthwise_kernel(conv, input_shape(), target_ == Target::tflite);
    const Constant filters = writing_.graph().weights(*node_).permuted(depthwise ? Shape{1, 2, 3, 0} : image_order_);
    activated(node_->output(),
              {.op = depthwise ? "DepthwiseConv2dNative" : "Conv2D",
               .inputs = with_bias(views_.tensor(x(), image_order_), *node_, filters, depthwise ? 3 : 0),
               .settings = window_settings(conv.window, input_shape())},
              image_order_);
  }

  void put(const Deconv& deconv) {
    const Shape& output = writing_.shape(node_->output());
    std::vector<TensorId> inputs =
        with_bias(views_.tensor(x(), image_order_), *node_, writing_.graph().weights(*node_).channels_last());
    inputs.insert(inputs.begin() + 2, std::exchange(inputs[0], listed("shape", in_order(output, image_order_))));
    model_.steps.push_back({"Conv2DBackpropInput",
                            inputs,
                            {views_.define(node_->output(), image_order_)},
                            window_settings(deconv.window, output)});
  }

  void fully_connected(const Node& node, TensorId rows, const Constant& weights, const Shape& order) {
    activated(node.output(), {.op = "FullyConnected", .inputs = with_bias(rows, node, weights)}, order,
              Shape{model_.tensors[rows].shape[0], weights.shape()[0]});
  }

  // The current order, with one axis moved to the end.
  Shape order_ending_with(Index axis) const {
    Shape order = current_order();
    std::erase(order, axis);
    order.push_back(axis);
    return order;
  }

  void put(const Gemm& /*op*/) {
    const Index depth = input_shape().back();
    const Shape order = order_ending_with(rank(x()) - 1);
    const TensorId rows = views_.tensor(x(), order, Shape{element_count(input_shape()) / depth, depth});
    fully_connected(*node_, rows, writing_.graph().weights(*node_), order);
  }

  void put(const MatMul& /*op*/) { as("BatchMatMul", natural_order(rank(x()))); }

  void put(const Pool& pool) {
    if (is_dilated(pool.window)) fail<Unsupported>("a pooling with dilation");
    Settings settings = window_settings(pool.window, input_shape());
    settings.lists["ksize"] = {1, pool.window[0].kernel, pool.window[1].kernel, 1};
    as(pool.kind == Pool::max ? "MaxPool" : "AvgPool", image_order_, {}, settings);
  }

  void put(const Activation& activation) {
    static const std::map<Activation::Kind, std::string> ops = {{Activation::leaky, "LeakyRelu"},
                                                                {Activation::hard_swish, "HardSwish"},
                                                                {Activation::sigmoid, "Sigmoid"},
                                                                {Activation::tanh, "Tanh"},
                                                                {Activation::exp, "Exp"}};
    // quantize_view adds the step for an identity that requantises.
    if (is_identity(*node_)) return views_.transposed(node_->output(), x(), natural_order(rank(x())));
    Settings settings;
    if (activation.kind == Activation::leaky) settings.reals["alpha"] = activation.a;
    as(activation.kind == Activation::clamp ? fusable_name(activation) : ops.at(activation.kind), current_order(), {},
       settings);
  }

  void put(const Unary& unary) {
    static const std::map<Unary::Kind, std::string> ops = {
        {Unary::abs, "Abs"},           {Unary::sqrt, "Sqrt"},   {Unary::reciprocal, "Reciprocal"},
        {Unary::log, "Log"},           {Unary::erf, "Erf"},     {Unary::gelu, "Gelu"},
        {Unary::gelu_tanh, "Gelu"},    {Unary::elu, "Elu"},     {Unary::floor, "Floor"},
        {Unary::ceil, "Ceil"},         {Unary::round, "Round"}, {Unary::sign, "Sign"},
        {Unary::softplus, "Softplus"}, {Unary::sin, "Sin"},     {Unary::cos, "Cos"}};
    if (unary.kind == Unary::erf && target_ == Target::tflite) fail_lacking(*node_);
    if (unary.kind == Unary::power && unary.a == 2) return as("Square", current_order());
    if (unary.kind == Unary::power) return as("Pow", current_order(), {number("exponent", unary.a)});
    Settings settings;
    if (unary.kind == Unary::gelu_tanh) settings.integers["approximate"] = 1;
    as(ops.at(unary.kind), current_order(), {}, settings);
  }

  std::vector<TensorId> broadcast_operands(const Shape& order) {
    std::vector<TensorId> inputs;
    for (const ValueId input : node_->inputs) {
      // TensorFlow's optimiser takes one number with axes for an image, and moves a BiasAdd onto it.
      const std::optional<Constant>& constant = writing_.constant(input);
      const bool is_scalar = target_ == Target::tensorflow && constant && constant->size() == 1;
      inputs.push_back(is_scalar ? stored("number", constant->reshaped({})) : views_.tensor(input, order));
    }
    return inputs;
  }

  void put(const Binary& binary) {
    const DataType type = writing_.type(x());
    const Shape order = current_order();
    std::string op = std::array{"Add", "Sub", "Mul", "Div", "Maximum", "Minimum", "Prelu"}[binary.kind];
    if (type == DataType::boolean) op = binary.kind == Binary::min ? "LogicalAnd" : "LogicalOr";
    if (is_integral(type) || binary.kind > Binary::divide) return compute(op, broadcast_operands(order), order);
    activated(node_->output(), {.op = op, .inputs = broadcast_operands(order)}, order);
  }

  void put(const Modulo& modulo) { as(modulo.truncated ? "Mod" : "FloorMod", current_order()); }

  void put(const Compare& compare) {
    const Shape order = current_order();
    const std::optional<Constant>& other = writing_.constant(node_->inputs[1]);
    if (compare.kind == Compare::equal && other && other->type() == DataType::boolean && other->size() == 1 &&
        other->integers()[0] == 0) {
      return compute("LogicalNot", {views_.tensor(x(), order)}, order);
    }
    as(std::array{"Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"}[compare.kind], order);
  }

  void put(const Where& /*op*/) { as("SelectV2", current_order()); }

  void put(const Cast& conversion) {
    const DataType from = writing_.type(x());
    const DataType to = writing_.type(node_->output());
    const Shape order = current_order();
    TensorId tensor = views_.tensor(x(), order);
    if (target_ == Target::tflite) {
      if (from == DataType::u64 || to == DataType::u64) fail<Unsupported>("a cast to or from u64");
      // From a real number LiteRT saturates, and from an integer it keeps the low bits, as Ridge does.
      if (from == DataType::f32 && is_integral(to) && to != DataType::boolean) {
        tensor = views_.cast(tensor, to == DataType::u32 || to == DataType::i64 ? DataType::i64 : DataType::i32);
      }
    }
    // A cast to a shorter real type only rounds.
    views_.place_in(node_->output(), views_.cast(views_.cast(tensor, conversion.to), to), order);
  }

  void put(const Lrn& lrn) {
    as("LRN", image_order_, {},
       {.integers = {{"depth_radius", lrn.size / 2}},
        .reals = {{"alpha", lrn.alpha / static_cast<float>(lrn.size)}, {"beta", lrn.beta}, {"bias", lrn.bias}}});
  }

  void put(const Softmax& softmax) { as("Softmax", order_ending_with(softmax.axis)); }

  void put(const Reduce& reduce) {
    const Shape order = current_order();
    Shape axes;
    for (Index i = 0; i < std::ssize(order); ++i) {
      if (reduce.axes.contains(order[i])) axes.push_back(i);
    }
    std::string op = std::array{"Sum", "Mean", "Max", "Min", "Prod"}[reduce.kind];
    if (writing_.type(x()) == DataType::boolean) op = reduce.kind == Reduce::min ? "All" : "Any";
    as(op, order, {listed("axes", axes)}, {.integers = {{"keep_dims", 1}}});
  }

  // The position of one extreme value, without the value.
  void put_position(const std::string& op, Index axis) {
    const Shape order = current_order();
    const Index place = inverse_order(order)[axis];
    Shape shape = in_order(input_shape(), order);
    shape.erase(shape.begin() + place);
    const TensorId input = views_.cast(views_.tensor(x(), order), computed_in(op));
    model_.steps.push_back(
        {op, {input, listed("axis", {place}, Shape())}, {views_.define(node_->outputs[1], order, shape)}});
  }

  // Reverses the order of the values, and is its own inverse. Unlike -x, -1 - x overflows for no integer.
  TensorId mirrored(TensorId tensor) {
    const LoweredModel::Tensor source = model_.tensors[tensor];
    const TensorId minus_one = number("mirror", -1, source.type);
    return views_.step(is_integral(source.type) ? "Sub" : "Mul", {minus_one, tensor}, source.shape, source.type);
  }

  // The engines take the largest values, along the last axis, and give their positions as i32.
  void put(const TopK& top) {
    const ValueId values = node_->outputs[0];
    const ValueId positions = node_->outputs[1];
    const std::string op = top.largest ? "ArgMax" : "ArgMin";
    if (top.count == 1 && readers_[values] == 0 && kernel_type(target_, op, writing_.type(x()))) {
      return put_position(op, top.axis);
    }
    const DataType type = computed_in("TopKV2");
    const Shape order = order_ending_with(top.axis);
    const Shape shape = in_order(writing_.shape(values), order);
    const TensorId input = views_.cast(views_.tensor(x(), order), type);
    const TensorId found = views_.temporary(node_->name + "/values", shape, type);
    const TensorId places = views_.temporary(node_->name + "/positions", shape, DataType::i32);
    model_.steps.push_back(
        {"TopKV2", {top.largest ? input : mirrored(input), listed("k", {top.count}, Shape())}, {found, places}});
    if (readers_[values] > 0) {
      views_.place_in(values, views_.cast(top.largest ? found : mirrored(found), writing_.type(values)), order);
    }
    if (readers_[positions] > 0) views_.place_in(positions, views_.cast(places, DataType::i64), order);
  }

  void put(const DepthToSpace& spread) {
    as("DepthToSpace", image_order_, {}, {.integers = {{"block_size", spread.block[0]}}});
  }

  void put(const Shuffle& shuffle) {
    const auto [batch, channels, height, width] = ImageShape(input_shape());
    const TensorId grouped =
        views_.tensor(x(), image_order_, Shape{batch, height * width, shuffle.groups, channels / shuffle.groups});
    views_.place_in(node_->output(), views_.transpose(grouped, {0, 1, 3, 2}), image_order_);
  }

  void put(const Resize& resize) {
    const Sampling sampling = engine_sampling(writing_.graph(), *node_).value();
    as(resize.kind == Resize::nearest ? "ResizeNearestNeighbor" : "ResizeBilinear", image_order_,
       {listed("size", {resize.axes[0].size, resize.axes[1].size})},
       {.integers = {{"align_corners", sampling == Sampling::align_corners},
                     {"half_pixel_centers", sampling == Sampling::half_pixel}}});
  }

  void put(const Concat& concat) {
    const Shape order = current_order();
    if (node_->inputs.size() == 1) return views_.transposed(node_->output(), x(), natural_order(rank(x())));
    as("ConcatV2", order, {}, {.integers = {{"axis", inverse_order(order)[concat.axis]}}});
  }

  void put(const Slice& part) {
    const Shape order = current_order();
    const auto along_axis = [&](Shape others, Index value) {
      others[part.axis] = value;
      return in_order(others, order);
    };
    const TensorId begin = listed("begin", along_axis(Shape(order.size(), 0), part.begin));
    if (part.step == 1) return as("Slice", order, {begin, listed("size", along_axis(input_shape(), part.count))});
    as("StridedSlice", order,
       {begin, listed("end", along_axis(input_shape(), part.begin + (part.count - 1) * part.step + 1)),
        listed("strides", along_axis(Shape(order.size(), 1), part.step))});
  }

  void put(const Gather& gather) {
    const Shape order = current_order();
    const std::optional<Constant>& known = writing_.constant(node_->inputs[1]);
    Shape positions = known ? known->integers() : Shape();
    for (Index& index : positions) index = Gather::position(index, input_shape()[gather.axis]);
    as("Gather", order, {known ? listed("indices", positions) : views_.tensor(node_->inputs[1], {0})},
       {.integers = {{"axis", inverse_order(order)[gather.axis]}}});
  }

  void put(const Pad& pad) {
    const Shape order = current_order();
    Shape amounts;
    for (const Index axis : order) amounts.insert(amounts.end(), {pad.before[axis], pad.after[axis]});
    const TensorId paddings = listed("paddings", amounts, Shape{std::ssize(order), 2});
    if (pad.value == 0) return as("Pad", order, {paddings});
    as("PadV2", order, {paddings, number("value", pad.value, writing_.type(x()))});
  }

  void put(const Transpose& transpose) { views_.transposed(node_->output(), x(), transpose.order); }

  void put(const Reshape& reshape) {
    const Shape natural = natural_order(rank(node_->output()));
    if (!writing_.constant(x()) && views_.reshaped(node_->output(), x())) return;
    const Node* next = writing_.sole_reader(node_->output());
    if (op_of<Gemm>(next) == nullptr || !writing_.graph().problem(*node_).has_one_encoding() || natural.size() != 2 ||
        reshape.shape[0] != input_shape()[0] || views_.order(x())[0] != 0) {
      return views_.place_in(node_->output(), views_.tensor(x(), natural_order(rank(x()))), natural);
    }
    // An image is flattened in its stored order, and the weights of the Gemm that follows are permuted to match.
    const Constant& weights = writing_.graph().weights(*next);
    Shape by_output = input_shape();
    by_output[0] = weights.shape()[0];
    writing_.absorb(*next);
    views_.place_in(node_->output(), views_.holder(x()), natural);  // nothing else reads it
    fully_connected(*next, views_.tensor(x(), views_.order(x()), reshape.shape),
                    weights.reshaped(by_output).permuted(views_.order(x())).reshaped(weights.shape()), natural);
  }

  template <class Other>
  void put(const Other& /*op*/) {
    fail_lacking(*node_);
  }

  const Shape image_order_ = {0, 2, 3, 1};
  Writing writing_;
  LoweredModel model_;
  Views views_;
  Target target_;
  std::vector<int> readers_;  // of each value
  const Node* node_ = nullptr;
};

bool is_expressible(const Graph& graph, const Node& node) {
  const auto* deconv = op_of<Deconv>(&node);
  return deconv == nullptr || (deconv->groups == 1 && !is_dilated(deconv->window) &&
                               named_padding(deconv->window, graph.shape(node.output())));
}

bool needs_decomposition(const Graph& graph, const Node& node, bool is_lite) {
  const Shape& input = graph.shape(node.inputs[0]);
  if (const auto* conv = op_of<Conv>(&node)) {
    // With oneDNN's kernels on, as they are with AVX-512, TensorFlow aborts on a depthwise one with explicit padding.
    const bool takes_any_padding = !is_lite && !takes_depthwise_kernel(*conv, input, is_lite);
    return !takes_any_padding && !named_padding(conv->window, input);
  }
  if (const auto* pool = op_of<Pool>(&node)) {
    const bool takes_any_padding = !is_lite && pool->kind == Pool::max && !pads_past_kernel(pool->window);
    return pool->is_global(input) || pool->divides_by_padding(input) ||
           (!takes_any_padding && !named_padding(pool->window, input));
  }
  if (const auto* activation = op_of<Activation>(&node)) {
    return fusable_name(*activation).empty() && activation->kind != Activation::leaky && !is_identity(node) &&
           !(is_lite && *activation == kUsualHardSwish);
  }
  if (const auto* unary = op_of<Unary>(&node)) {
    const std::set lacking = is_lite ? std::set{Unary::reciprocal, Unary::softplus, Unary::mish}
                                     : std::set{Unary::gelu, Unary::gelu_tanh, Unary::mish};
    return lacking.contains(unary->kind) || (unary->kind == Unary::elu && unary->a != 1);
  }
  if (is_one_of<Resize>(node)) return !engine_sampling(graph, node);
  if (const auto* spread = op_of<DepthToSpace>(&node)) return spread->block[0] != spread->block[1];
  if (const auto* part = op_of<Slice>(&node)) return part->step < 0;
  if (is_one_of<Binary>(node)) return !is_lite || !has_channel_slopes(graph, node);
  return is_one_of<Normalize>(node) || !is_expressible(graph, node);
}

}  // namespace

std::string packed_bytes(const Constant& constant) {
  std::string bytes(stored_size(constant.type(), constant.size()), '\0');
  constant.tensor().pack(bytes.data());
  return bytes;
}

LoweredModel lower_model(const Graph& graph, Target target) {
  const auto wanted = [&](const Graph& own, const Node& node) {
    return needs_decomposition(own, node, target == Target::tflite);
  };
  Graph decomposed = decompose_nodes(with_engine_arithmetic(graph, target), wanted);
  if (!std::ranges::all_of(decomposed.nodes, [&](const Node& node) { return is_expressible(decomposed, node); })) {
    decomposed = decompose_nodes(expand_deconvolutions(decomposed), wanted);
  }
  return ModelLowering(with_quantized_inputs(std::move(decomposed)), target).write();
}

}  // namespace ridge::channels_last
