#include "models/formats/channels_last/lowered_model.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <span>

#include "graphs/ir/recurrent.h"
#include "graphs/precision/precision.h"
#include "models/formats/channels_last/coverage.h"
#include "models/formats/channels_last/engine_types.h"
#include "models/formats/channels_last/views.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::channels_last {
namespace {

using TensorId = LoweredModel::TensorId;

std::string node_name_for(std::string name) {
  name = safe_name(std::move(name), "-./");
  return std::isalnum(name[0]) != 0 ? name : "t" + name;
}

// One field of each slide, between ones for the batch and the channels.
Shape along_each_axis(std::span<const Slide> window, Index Slide::*field) {
  Shape values = each_slide(window, field);
  values.insert(values.begin(), 1);
  values.push_back(1);
  return values;
}

Settings window_settings(std::span<const Slide> window, const Shape& input) {
  Settings settings;
  settings.lists["strides"] = along_each_axis(window, &Slide::stride);
  if (is_dilated(window)) settings.lists["dilations"] = along_each_axis(window, &Slide::dilation);
  settings.words["padding"] = named_padding(window, input).value_or("EXPLICIT");
  if (settings.word("padding") == "EXPLICIT") {
    Shape& amounts = settings.lists["explicit_paddings"] = {0, 0};
    for (const Slide& slide : window) amounts.insert(amounts.end(), {slide.pad_before, slide.pad_after});
    amounts.insert(amounts.end(), {0, 0});
  }
  return settings;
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
  ModelLowering(Graph graph, Target target, bool has_dynamic_range)
      : writing_(std::move(graph), node_name_for),
        views_(writing_, model_),
        target_(target),
        readers_(writing_.graph().reader_counts()) {
    model_.has_dynamic_range = has_dynamic_range;
  }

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
    if (const auto* activation = operator_of<Activation>(next);
        activation != nullptr && !fusable_name(*activation).empty()) {
      step.settings.words["fused_activation"] = fusable_name(*activation);
      writing_.absorb(*next);
      output = next->output();
    }
    step.outputs = {views_.define(output, order, shape)};
    model_.steps.push_back(std::move(step));
  }

  // With groups, LiteRT is faster on f32 weights.
  bool runs_in_dynamic_range(const Node& node) const {
    const auto* conv = operator_of<Conv>(&node);
    const bool is_dense = conv != nullptr ? conv->groups == 1 : is_one_of<Gemm>(node);
    return model_.has_dynamic_range && is_dense && has_dynamic_range_weights(writing_.graph(), node);
  }

  // TFLite's own kernels need a bias.
  std::vector<TensorId> with_bias(TensorId input, const Node& node, const Constant& weights,
                                  std::size_t channel_axis = 0) {
    const Parameters parameters = writing_.graph().parameters(node);
    std::vector<TensorId> inputs = {input, stored("weights", weights)};
    if (is_int8_layer(writing_.graph(), node) || runs_in_dynamic_range(node)) {
      model_.tensors.back().quantization = parameters.quantization;
      model_.tensors.back().channel_axis = channel_axis;
    }
    const Constant zeros = Constant::filled({writing_.graph().weights(node).shape()[0]}, 0);
    if (parameters.bias || target_ == Target::tflite) inputs.push_back(stored("bias", parameters.bias.value_or(zeros)));
    return inputs;
  }

  void put(const Conv& conv) {
    const bool depthwise = takes_depthwise_kernel(conv, input_shape(), target_);
    const Constant filters = writing_.graph().weights(*node_).permuted(depthwise ? Shape{1, 2, 3, 0} : image_order_);
    activated(node_->output(),
              {.op = depthwise ? "DepthwiseConv2dNative" : "Conv2D",
               .inputs = with_bias(views_.tensor(x(), image_order_), *node_, filters, depthwise ? 3 : 0),
               .settings = window_settings(conv.window, input_shape())},
              image_order_);
  }

  void put(const Conv3d& conv) {
    const Constant filters = writing_.graph().weights(*node_).permuted(volume_order_);
    activated(node_->output(),
              {.op = "Conv3D",
               .inputs = with_bias(views_.tensor(x(), volume_order_), *node_, filters),
               .settings = window_settings(volume_window(conv), input_shape())},
              volume_order_);
  }

  void put_deconv(const std::string& op, std::span<const Slide> window, const Shape& order) {
    const Shape& output = writing_.shape(node_->output());
    std::vector<TensorId> inputs =
        with_bias(views_.tensor(x(), order), *node_, writing_.graph().weights(*node_).permuted(order));
    inputs.insert(inputs.begin() + 2, std::exchange(inputs[0], listed("shape", in_order(output, order))));
    model_.steps.push_back({op, inputs, {views_.define(node_->output(), order)}, window_settings(window, output)});
  }

  void put(const Deconv& deconv) { put_deconv("Conv2DBackpropInput", deconv.window, image_order_); }
  void put(const Deconv3d& deconv) { put_deconv("Conv3DBackpropInputV2", volume_window(deconv), volume_order_); }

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

  // A matrix that is stored transposed is read so. The exception is the left one in LiteRT, which would copy it.
  void put(const MatMul& matmul) {
    const Shape natural = natural_order(rank(x()));
    std::vector<TensorId> inputs;
    Settings settings;
    for (const bool is_left : {true, false}) {
      const ValueId value = node_->inputs[is_left ? 0 : 1];
      const bool transposes = is_left ? matmul.transposes_left : matmul.transposes_right;
      const bool stays = !writing_.constant(value) && !(is_left && target_ == Target::tflite);
      const bool swaps = stays ? views_.order(value).back() == rank(value) - 2 : transposes;
      Shape order = natural;
      if (swaps) std::iter_swap(order.end() - 1, order.end() - 2);
      inputs.push_back(views_.tensor(value, order));
      if (swaps != transposes) settings.integers[is_left ? "adj_x" : "adj_y"] = 1;
    }
    compute("BatchMatMul", inputs, natural, settings);
  }

  // All the inputs of TFLite's operator but the first. Its gates are input, forget, cell and output.
  std::vector<TensorId> recurrent_operands(const Recurrent& op) {
    const bool is_lstm = op.kind == Recurrent::lstm;
    const Index hidden = writing_.shape(node_->output())[2];
    const auto operand = [&](std::size_t i) { return writing_.constant(node_->inputs[i]).value(); };
    std::vector<TensorId> inputs;
    const auto add_each = [&](const std::string& role, const Constant& all, const Shape& gates, const Shape& shape) {
      const std::vector<Constant> pieces = split_evenly(all, std::ssize(gates));
      for (const Index gate : gates) inputs.push_back(stored(role, pieces[gate].reshaped(shape)));
    };
    const Shape gates = is_lstm ? Shape{0, 2, 3, 1} : Shape{0};
    add_each("input_weights", operand(1), gates, {hidden, input_shape()[2]});
    add_each("state_weights", operand(2), gates, {hidden, hidden});
    if (node_->inputs.size() > 5) {
      add_each("peepholes", operand(5), {0, 2, 1}, {hidden});
    } else if (is_lstm) {
      inputs.insert(inputs.end(), 3, LoweredModel::kAbsent);
    }
    const std::vector<float> biases = operand(3).values();
    Tensor sums{{op.gates() * hidden}};
    for (Index i = 0; i < sums.shape[0]; ++i) sums.values.push_back(biases[i] + biases[sums.shape[0] + i]);
    add_each("bias", Constant(std::move(sums)), gates, {hidden});
    if (is_lstm) inputs.insert(inputs.end(), 2, LoweredModel::kAbsent);  // a projection
    for (Index i = 0; i < op.states(); ++i) {
      inputs.push_back(views_.temporary(node_->name + "/state", {input_shape()[1], hidden}, DataType::f32));
      model_.tensors.back().is_variable = true;
    }
    if (is_lstm) inputs.insert(inputs.end(), 4, LoweredModel::kAbsent);  // layer norms
    return inputs;
  }

  // The batch comes first, as in Keras. An LSTM's tensor lacks the row of its last cell state, which nothing reads.
  void put(const Recurrent& op) {
    const Shape order = {1, 0, 2};
    const Shape shape = {input_shape()[1], input_shape()[0], writing_.shape(node_->output())[2]};
    TensorId sequence = views_.tensor(x(), order);
    if (op.reverse) {
      sequence =
          views_.step("ReverseV2", {sequence, listed("axis", {1})}, in_order(input_shape(), order), DataType::f32);
    }
    std::vector<TensorId> inputs = recurrent_operands(op);
    inputs.insert(inputs.begin(), sequence);
    const std::string name = op.kind == Recurrent::lstm ? "SequenceLstm" : "SequenceRnn";
    Settings settings;
    settings.words["activation"] =
        op.activations[1].kind == Activation::tanh ? "Tanh" : fusable_name(op.activations[1]);
    const TensorId result = views_.define(node_->output(), order, shape);
    if (op.reverse) {
      const TensorId backwards = views_.step(name, inputs, shape, DataType::f32, settings);
      model_.steps.push_back({"ReverseV2", {backwards, listed("axis", {1})}, {result}});
    } else {
      model_.steps.push_back({name, inputs, {result}, settings});
    }
  }

  void put_pool(const std::string& op, std::span<const Slide> window, const Shape& order) {
    if (is_dilated(window)) fail<Unsupported>("a pooling with dilation");
    Settings settings = window_settings(window, input_shape());
    settings.lists["ksize"] = along_each_axis(window, &Slide::kernel);
    as(op, order, {}, settings);
  }

  void put(const Pool& pool) { put_pool(pool.kind == Pool::max ? "MaxPool" : "AvgPool", pool.window, image_order_); }
  void put(const Pool3d& pool) {
    put_pool(pool.plane.kind == Pool::max ? "MaxPool3D" : "AvgPool3D", volume_window(pool), volume_order_);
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

  void put(const CumSum& sum) {
    const Shape order = current_order();
    as("Cumsum", order, {listed("axis", {inverse_order(order)[sum.axis]}, Shape())},
       {.integers = {{"exclusive", sum.exclusive}, {"reverse", sum.reverse}}});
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
    const Shape size = along_axis(input_shape(), part.count);
    const bool reads_lstm = has_kind<Recurrent>(writing_.producer(x()), Recurrent::lstm);
    const TensorId whole = reads_lstm ? views_.holder(x()) : views_.tensor(x(), order);
    if (reads_lstm && model_.tensors[whole].shape == size) return views_.place_in(node_->output(), whole, order);
    const TensorId begin = listed("begin", along_axis(Shape(order.size(), 0), part.begin));
    if (part.step == 1) return compute("Slice", {whole, begin, listed("size", size)}, order);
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

  // TFLite only spreads updates over a new tensor. It sums them, or takes the largest, with the lowest number in the
  // rows that have none. That leaves an i32 as it is, but not minus infinity.
  void put_spread(const Scatter& scatter) {
    const bool adds = scatter.kind == Scatter::add;
    if (!adds && (scatter.kind != Scatter::max || writing_.type(x()) != DataType::i32)) fail_lacking(*node_);
    const Shape order = natural_order(rank(x()));
    const DataType type = computed_in("Add");
    const Index count = writing_.shape(node_->inputs[1])[0];
    const TensorId rows =
        views_.cast(views_.tensor(node_->inputs[1], {0}, adds ? Shape{count, 1} : Shape{count}), DataType::i32);
    const TensorId updates = views_.cast(views_.tensor(node_->inputs[2], order), type);
    const TensorId spread =
        adds ? views_.step("ScatterNd", {rows, updates, listed("shape", input_shape())}, input_shape(), type)
             : views_.step("UnsortedSegmentMax", {updates, rows, listed("count", {input_shape()[0]}, Shape())},
                           input_shape(), type);
    if (adds && holds_only_zeros(writing_.constant(x()))) {
      return views_.place_in(node_->output(), views_.cast(spread, writing_.type(x())), order);
    }
    compute(adds ? "Add" : "Maximum", {views_.tensor(x(), order), spread}, order);
  }

  void put(const Scatter& scatter) {
    static const std::map<Scatter::Kind, std::string> ops = {{Scatter::replace, "TensorScatterUpdate"},
                                                             {Scatter::add, "TensorScatterAdd"},
                                                             {Scatter::max, "TensorScatterMax"},
                                                             {Scatter::min, "TensorScatterMin"}};
    if (target_ == Target::tflite) return put_spread(scatter);
    if (!ops.contains(scatter.kind)) fail_lacking(*node_);
    const Shape order = natural_order(rank(x()));
    const ValueId rows = node_->inputs[1];
    compute(ops.at(scatter.kind),
            {views_.tensor(x(), order), views_.tensor(rows, {0}, Shape{writing_.shape(rows)[0], 1}),
             views_.tensor(node_->inputs[2], order)},
            order);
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
    if (operator_of<Gemm>(next) == nullptr || !writing_.graph().problem(*node_).has_one_encoding() ||
        natural.size() != 2 || reshape.shape[0] != input_shape()[0] || views_.order(x())[0] != 0) {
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

  const Shape image_order_ = channels_last_order(4);
  const Shape volume_order_ = channels_last_order(5);
  Writing writing_;
  LoweredModel model_;
  Views views_;
  Target target_;
  std::vector<int> readers_;  // of each value
  const Node* node_ = nullptr;
};

}  // namespace

std::string packed_bytes(const Constant& constant) {
  std::string bytes(stored_size(constant.type(), constant.size()), '\0');
  constant.tensor().pack(bytes.data());
  return bytes;
}

LoweredModel lower_model(const Graph& graph, Target target) {
  return ModelLowering(with_quantized_inputs(in_engine_operators(graph, target)), target, has_dynamic_layers(graph))
      .write();
}

}  // namespace ridge::channels_last
