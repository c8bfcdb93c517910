#include "models/formats/channels_last/lowered_model.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "graphs/passes/passes.h"
#include "graphs/precision/precision.h"
#include "graphs/rewriting/rewriting.h"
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
  const bool holds_bytes = graph.values[node.output].precision == Precision::int8;
  if (matches_nearest_rule(resize, input, holds_bytes ? nearest_by_fixed_point_ratio : nearest_by_ratio()))
    return Sampling::asymmetric;
  if (matches_nearest_rule(resize, input, nearest_by_ratio(false, true))) return Sampling::half_pixel;
  if (matches_nearest_rule(resize, input, nearest_by_ratio(true, false))) return Sampling::align_corners;
  return std::nullopt;
}

class ModelLowering {
 public:
  ModelLowering(Graph graph, Target target)
      : writing_(std::move(graph), node_name_for), views_(writing_, model_), target_(target) {}

  LoweredModel write() {
    model_.ports = writing_.ports();
    const Graph& graph = writing_.graph();
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
      const ValueId value = graph.inputs[i].value;
      const bool is_image = model_.ports.inputs[i].channels_last = rank(value) == 4;
      model_.inputs.push_back(views_.define(value, is_image ? image_order_ : natural_order(rank(value))));
    }
    writing_.write_nodes(target_ == Target::tflite ? "TFLite" : "TensorFlow", [&](const Node& node) {
      node_ = &node;
      views_.place_in(node.output, 0,
                      natural_order(rank(node.output)));  // so that later nodes are still checked after a refusal
      std::visit([&](const auto& op) { put(op); }, node.op);
      quantize_view(node.output);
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
    model_.steps.push_back({"Identity", {real}, views_.define(value, order)});
  }

  void add_output(const Port& port, Written::Port& written) {
    const ValueId value = port.value;
    written.channels_last = rank(value) == 4 && (port.channels_last || views_.order(value) == image_order_);
    TensorId tensor = views_.tensor(value, written.channels_last ? image_order_ : natural_order(rank(value)));
    if (std::ranges::count(model_.inputs, tensor) + std::ranges::count(model_.outputs, tensor) > 0) {
      const Shape shape = model_.tensors[tensor].shape;
      tensor = views_.step("Reshape", {tensor, views_.integers("shape", shape)}, shape);
    }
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
    return views_.order(*std::ranges::max_element(node_->inputs, {}, weight));
  }

  TensorId stored(const std::string& role, const Constant& values) {
    return views_.floats(node_->name + "/" + role, values);
  }
  TensorId number(const std::string& role, float value) { return stored(role, Constant::filled({}, value)); }
  TensorId listed(const std::string& role, const Shape& values, const std::optional<Shape>& shape = {}) {
    return views_.integers(node_->name + "/" + role, values, shape);
  }

  std::vector<TensorId> operands(const Shape& order, const std::vector<TensorId>& more = {}) {
    std::vector<TensorId> inputs;
    for (const ValueId input : node_->inputs) inputs.push_back(views_.tensor(input, order));
    inputs.insert(inputs.end(), more.begin(), more.end());
    return inputs;
  }

  // The current node as one step on tensors in this order, with `more` after its own inputs.
  void as(const std::string& op, const Shape& order, const std::vector<TensorId>& more = {}, Settings settings = {}) {
    std::vector<TensorId> inputs = operands(order, more);
    model_.steps.push_back({op, std::move(inputs), views_.define(node_->output, order), std::move(settings)});
  }

  // Adds a step, and fuses into it the activation that follows `output`.
  void activated(ValueId output, LoweredModel::Step step, const Shape& order, const std::optional<Shape>& shape = {}) {
    const Node* next = writing_.fusable_reader(output);
    if (const auto* activation = op_of<Activation>(next); activation != nullptr && !fusable_name(*activation).empty()) {
      step.settings.words["fused_activation"] = fusable_name(*activation);
      writing_.absorb(*next);
      output = next->output;
    }
    step.output = views_.define(output, order, shape);
    model_.steps.push_back(std::move(step));
  }

  // TFLite's own kernels need a bias.
  std::vector<TensorId> with_bias(TensorId input, const Node& node, const Constant& weights,
                                  std::size_t channel_axis = 0) {
    std::vector<TensorId> inputs = {input, stored("weights", weights)};
    if (is_int8_layer(writing_.graph(), node)) {
      model_.tensors.back().quantization = node.parameters.quantization;
      model_.tensors.back().channel_axis = channel_axis;
    }
    const Constant zeros = Constant::filled({node.parameters.weights.value().shape()[0]}, 0);
    if (node.parameters.bias || target_ == Target::tflite)
      inputs.push_back(stored("bias", node.parameters.bias.value_or(zeros)));
    return inputs;
  }

  void put(const Conv& conv) {
    const bool depthwise = takes_depthwise_kernel(conv, input_shape(), target_ == Target::tflite);
    const Constant filters = node_->parameters.weights.value().permuted(depthwise ? Shape{1, 2, 3, 0} : image_order_);
    activated(node_->output,
              {.op = depthwise ? "DepthwiseConv2dNative" : "Conv2D",
               .inputs = with_bias(views_.tensor(x(), image_order_), *node_, filters, depthwise ? 3 : 0),
               .settings = window_settings(conv.window, input_shape())},
              image_order_);
  }

  void put(const Deconv& deconv) {
    const Shape& output = writing_.shape(node_->output);
    std::vector<TensorId> inputs =
        with_bias(views_.tensor(x(), image_order_), *node_, node_->parameters.weights.value().channels_last());
    inputs.insert(inputs.begin() + 2, std::exchange(inputs[0], listed("shape", in_order(output, image_order_))));
    model_.steps.push_back({"Conv2DBackpropInput", inputs, views_.define(node_->output, image_order_),
                            window_settings(deconv.window, output)});
  }

  void fully_connected(const Node& node, TensorId rows, const Constant& weights, const Shape& order) {
    activated(node.output, {.op = "FullyConnected", .inputs = with_bias(rows, node, weights)}, order,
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
    fully_connected(*node_, rows, node_->parameters.weights.value(), order);
  }

  void put(const MatMul& /*op*/) { as("BatchMatMul", natural_order(rank(x()))); }

  void put(const Pool& pool) {
    if (is_dilated(pool.window)) fail<Unsupported>("a pooling with dilation");
    Settings settings = window_settings(pool.window, input_shape());
    settings.lists["ksize"] = {1, pool.window[0].kernel, pool.window[1].kernel, 1};
    as(pool.kind == Pool::max ? "MaxPool" : "AvgPool", image_order_, {}, settings);
  }

  void put(const Activation& activation) {
    static const std::map<Activation::Kind, std::string> ops = {
        {Activation::none, "Identity"},   {Activation::leaky, "LeakyRelu"}, {Activation::hard_swish, "HardSwish"},
        {Activation::sigmoid, "Sigmoid"}, {Activation::tanh, "Tanh"},       {Activation::exp, "Exp"}};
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

  void put(const Binary& binary) {
    const std::string op = std::array{"Add", "Sub", "Mul", "Div", "Maximum", "Minimum", "Prelu"}[binary.kind];
    const Shape order = current_order();
    std::vector<TensorId> inputs;
    for (const ValueId input : node_->inputs) {
      // TensorFlow's optimiser takes one number with axes for an image, and moves a BiasAdd onto it.
      const std::optional<Constant>& constant = writing_.constant(input);
      const bool is_scalar = target_ == Target::tensorflow && constant && constant->size() == 1;
      inputs.push_back(is_scalar ? stored("number", constant->reshaped({})) : views_.tensor(input, order));
    }
    if (binary.kind <= Binary::divide) return activated(node_->output, {.op = op, .inputs = inputs}, order);
    model_.steps.push_back({op, inputs, views_.define(node_->output, order)});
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
    as(std::array{"Sum", "Mean", "Max", "Min", "Prod"}[reduce.kind], order, {listed("axes", axes)},
       {.integers = {{"keep_dims", 1}}});
  }

  void put(const DepthToSpace& spread) {
    as("DepthToSpace", image_order_, {}, {.integers = {{"block_size", spread.block[0]}}});
  }

  void put(const Shuffle& shuffle) {
    const auto [batch, channels, height, width] = ImageShape(input_shape());
    const TensorId grouped =
        views_.tensor(x(), image_order_, Shape{batch, height * width, shuffle.groups, channels / shuffle.groups});
    views_.place_in(node_->output, views_.transpose(grouped, {0, 1, 3, 2}), image_order_);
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
    if (node_->inputs.size() == 1) return views_.transposed(node_->output, x(), natural_order(rank(x())));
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
    as("Gather", order, {listed("indices", gather.indices)},
       {.integers = {{"axis", inverse_order(order)[gather.axis]}}});
  }

  void put(const Pad& pad) {
    const Shape order = current_order();
    Shape amounts;
    for (const Index axis : order) amounts.insert(amounts.end(), {pad.before[axis], pad.after[axis]});
    const TensorId paddings = listed("paddings", amounts, Shape{std::ssize(order), 2});
    if (pad.value == 0) return as("Pad", order, {paddings});
    as("PadV2", order, {paddings, number("value", pad.value)});
  }

  void put(const Transpose& transpose) { views_.transposed(node_->output, x(), transpose.order); }

  void put(const Reshape& reshape) {
    const Shape natural = natural_order(rank(node_->output));
    if (!writing_.constant(x()) && views_.reshaped(node_->output, x())) return;
    const Node* next = writing_.sole_reader(node_->output);
    if (op_of<Gemm>(next) == nullptr || !writing_.graph().problem(*node_).has_one_encoding() || natural.size() != 2 ||
        reshape.shape[0] != input_shape()[0] || views_.order(x())[0] != 0) {
      return views_.place_in(node_->output, views_.tensor(x(), natural_order(rank(x()))), natural);
    }
    // An image is flattened in its stored order, and the weights of the Gemm that follows are permuted to match.
    const Constant& weights = next->parameters.weights.value();
    Shape by_output = input_shape();
    by_output[0] = weights.shape()[0];
    writing_.absorb(*next);
    views_.place_in(node_->output, views_.holder(x()), natural);  // nothing else reads it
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
  const Node* node_ = nullptr;
};

bool is_expressible(const Graph& graph, const Node& node) {
  const auto* deconv = op_of<Deconv>(&node);
  return deconv == nullptr || (deconv->groups == 1 && !is_dilated(deconv->window) &&
                               named_padding(deconv->window, graph.shape(node.output)));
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

LoweredModel lower_model(const Graph& graph, Target target) {
  const auto wanted = [&](const Graph& own, const Node& node) {
    return needs_decomposition(own, node, target == Target::tflite);
  };
  Graph decomposed = decompose_nodes(graph, wanted);
  if (!std::ranges::all_of(decomposed.nodes, [&](const Node& node) { return is_expressible(decomposed, node); })) {
    decomposed = decompose_nodes(expand_deconvolutions(decomposed), wanted);
  }
  return ModelLowering(std::move(decomposed), target).write();
}

}  // namespace ridge::channels_last
