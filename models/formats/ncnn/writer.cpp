#include "models/formats/ncnn/writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <utility>

#include "graphs/precision/precision.h"
#include "models/formats/common/synthetic_mark.h"
#include "models/formats/ncnn/dialect.h"
#include "models/formats/ncnn/integers.h"
#include "models/formats/ncnn/net.h"
#include "models/formats/ncnn/recurrent.h"
#include "support/error.h"

namespace ridge::ncnn {
namespace {

constexpr std::size_t kLongestName = 255;  // ncnn reads no more of one

// ncnn knows a float by its exponent, and reads 15 characters of it.
std::string real_text(float value) { return fmt::format("{:.8e}", std::clamp(value, -FLT_MAX, FLT_MAX)); }

std::string sizes_text(const Shape& sizes) {
  constexpr std::size_t kMaxBlobAxes = 4;
  if (sizes.size() > kMaxBlobAxes) fail<Unsupported>("a tensor of over {} axes beside the batch", kMaxBlobAxes);
  const Shape ids = sizes.size() == kMaxBlobAxes ? Shape{0, 1, 11, 2} : Shape{0, 1, 2};
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < sizes.size(); ++i) parts.push_back(fmt::format("{}={}", ids[i], sizes.rbegin()[i]));
  return fmt::format("{}", fmt::join(parts, " "));
}

std::string filter_text(Index channels, const Window& window) {
  const auto& [down, across] = window;
  return fmt::format("0={} 1={} 11={} 2={} 12={} 3={} 13={} 4={} 15={} 14={} 16={}", channels, across.kernel,
                     down.kernel, across.dilation, down.dilation, across.stride, down.stride, across.pad_before,
                     across.pad_after, down.pad_before, down.pad_after);
}

std::string depth_text(const Slide& depth) {
  return fmt::format(" 21={} 22={} 23={} 24={} 17={}", depth.kernel, depth.dilation, depth.stride, depth.pad_before,
                     depth.pad_after);
}

std::string deconvolution_text(const Deconv& deconv) {
  return fmt::format("{} 18={} 19={}", filter_text(deconv.channels, deconv.window), deconv.extra[1], deconv.extra[0]);
}

std::string pooling_text(const Pool& pool, bool counts_padding) {
  const auto& [down, across] = pool.window;
  return fmt::format("0={:d} 1={} 11={} 2={} 12={} 3={} 14={} 13={} 15={} 5=1 6={:d}", pool.kind == Pool::average,
                     across.kernel, down.kernel, across.stride, down.stride, across.pad_before, across.pad_after,
                     down.pad_before, down.pad_after, counts_padding);
}

std::string crop_text(Index axis, Index begin, Index count) {
  return fmt::format("-23309=1,{} -23310=1,{} -23311=1,{}", begin, begin + count, axis);
}

// The settings that fuse `op` into a layer with weights. Empty if it cannot be fused.
std::string fused_text(const Op& op) {
  if (const auto* unary = std::get_if<Unary>(&op)) return unary->kind == Unary::mish ? " 9=5" : "";
  const auto* activation = std::get_if<Activation>(&op);
  if (activation == nullptr) return "";
  const std::string both = fmt::format("-23310=2,{},{}", real_text(activation->a), real_text(activation->b));
  switch (activation->kind) {
    case Activation::clamp: return *activation == Activation::relu() ? " 9=1" : " 9=3 " + both;
    case Activation::leaky: return " 9=2 -23310=1," + real_text(activation->a);
    case Activation::sigmoid: return " 9=4";
    case Activation::hard_swish: return " 9=6 " + both;
    default: return "";
  }
}

std::vector<bool> find_outputs(const Graph& graph) {
  std::vector<bool> found(graph.values.size());
  for (const Port& output : graph.outputs) found[output.value] = true;
  return found;
}

// Only convolutions pass int8 blobs from one to the next.
std::vector<bool> find_read_as_real(const Graph& graph) {
  std::vector<bool> found(graph.values.size());
  for (const Node& reader : graph.nodes) {
    if (operator_of<Conv>(&reader) != nullptr && is_int8_layer(graph, reader)) continue;
    for (const ValueId input : reader.inputs) found[input] = true;
  }
  return found;
}

// Blobs have no batch: ncnn runs the items in turn. A reshape is written only when a layer needs it.
class ParamWriter {
 public:
  explicit ParamWriter(Graph graph) : writing_(std::move(graph), sanitizer_keeping("-./:"), kLongestName) {}

  Written write(const Path& name) {
    for (const Port& port : writing_.graph().inputs) {
      if (!starts_with_batch(port.value) && writing_.graph().batch() > 1) {
        fail<Unsupported>("ncnn cannot express inputs whose first axes differ (input '{}')", port.name);
      }
      const Shape sizes = sizes_of(port.value);
      blobs_[port.value] = {net_.add("Input", writing_.name(port.value), {}, sizes_text(sizes), sizes), sizes};
    }
    writing_.write_nodes("ncnn", [&](const Node& node) {
      node_ = &node;
      // Later nodes are still checked after a refusal.
      for (const ValueId output : node.outputs) blobs_[output] = {};
      std::visit([&](const auto& op) { put(op); }, node.op);
    });
    Written written = writing_.ports();
    written.files = {{name, net_.text(writing_)},
                     {Path(name).replace_extension(".bin"), std::move(weights_), std::string(kSyntheticMark)}};
    return written;
  }

 private:
  struct Blob {
    Net::BlobId id = 0;
    Shape sizes;
  };

  ValueId x() const { return node_->inputs[0]; }
  const Shape& input_shape() const { return writing_.shape(x()); }
  Parameters node_parameters() const { return writing_.graph().parameters(*node_); }
  bool is_output(ValueId value) const { return outputs_[value]; }

  // Where the first axis is not the batch, a batch of 1 can still keep it as a blob's own.
  bool starts_with_batch(ValueId value) const {
    const Shape& shape = writing_.shape(value);
    return !shape.empty() && (shape[0] == writing_.graph().batch() || (writing_.constant(value) && shape[0] == 1));
  }
  Shape sizes_of(ValueId value, Index skipped) const {
    if (skipped == 0 && writing_.graph().batch() > 1) fail<Unsupported>("a layer that works across the batch");
    const Shape sizes(writing_.shape(value).begin() + skipped, writing_.shape(value).end());
    return sizes.empty() ? Shape{1} : sizes;
  }
  Shape sizes_of(ValueId value) const { return sizes_of(value, starts_with_batch(value) ? 1 : 0); }
  // How many axes this node's blobs leave out, where it works on those from `first_axis` on.
  Index skipped_axes(Index first_axis = 1) const {
    const auto has_batch = [&](ValueId value) { return starts_with_batch(value); };
    return first_axis > 0 && has_batch(node_->output()) && std::ranges::all_of(node_->value_inputs(), has_batch) ? 1
                                                                                                                 : 0;
  }

  // A constant that has the batch must be the same for each item.
  Net::BlobId memory_data(ValueId value, std::vector<float> values, const Shape& sizes) {
    const std::string settings = sizes_text(sizes);
    const Index count = element_count(sizes);
    if (!std::equal(values.begin() + count, values.end(), values.begin())) {
      fail<Unsupported>("a constant that differs between the items of the batch");
    }
    values.resize(count);
    append_floats(weights_, Constant(Tensor{sizes, std::move(values)}));
    return net_.add("MemoryData", writing_.fresh_name(writing_.name(value)), {}, settings, sizes);
  }

  Net::BlobId blob(ValueId value, const Shape& sizes) {
    const std::string settings = sizes_text(sizes);
    const std::optional<Constant>& constant = writing_.constant(value);
    if (constant && blobs_[value].sizes != sizes)
      blobs_[value] = {memory_data(value, constant->values(), sizes), sizes};
    const Blob& known = blobs_.at(value);
    if (known.sizes == sizes) return known.id;
    return net_.add("Reshape", writing_.fresh_name(writing_.name(value) + "_reshaped"), {known.id}, settings, sizes);
  }

  // Adds the layer that makes `value`, as a blob of these sizes.
  void make(ValueId value, const Shape& sizes, const std::string& type, const std::vector<Net::BlobId>& inputs,
            const std::string& settings) {
    const std::string& name = writing_.name(value);
    const bool reshapes = is_output(value) && sizes != sizes_of(value);
    blobs_[value] = {net_.add(type, reshapes ? writing_.fresh_name(name) : name, inputs, settings, sizes), sizes};
    if (reshapes) net_.add("Reshape", name, {blobs_[value].id}, sizes_text(sizes_of(value)), sizes_of(value));
  }

  std::vector<Net::BlobId> operands(Index skipped) {
    std::vector<Net::BlobId> inputs;
    for (const ValueId input : node_->value_inputs()) inputs.push_back(blob(input, sizes_of(input, skipped)));
    return inputs;
  }
  void layer(Index skipped, const std::string& type, const std::string& settings = "") {
    make(node_->output(), sizes_of(node_->output(), skipped), type, operands(skipped), settings);
  }
  void image_layer(const std::string& type, const std::string& settings) {
    if (skipped_axes() == 0) fail<Unsupported>("an image whose first axis is not the batch");
    layer(1, type, settings);
  }
  void each_value(ValueId input, const std::string& type, const std::string& settings = "") {
    make(node_->output(), blobs_.at(input).sizes, type, {blobs_.at(input).id}, settings);
  }

  void append_tagged(const Constant& constant) {
    weights_.append(sizeof(std::uint32_t), '\0');  // the tag of f32
    append_floats(weights_, constant);
  }

  // A layer with this node's weights, with the activation that follows fused into it. `groups` is 0 but for a
  // convolution.
  void weighted(const std::string& type, Net::BlobId input, const Shape& sizes, std::string settings,
                Index groups = 0) {
    const Node* next = writing_.sole_reader(node_->output());
    const std::string fused = next != nullptr ? fused_text(next->op) : "";
    if (!fused.empty()) writing_.absorb(*next);
    const ValueId result = fused.empty() ? node_->output() : next->output();
    if (is_int8_layer(writing_.graph(), *node_)) {
      settings +=
          append_integer_weights(weights_, writing_, *node_, groups,
                                 groups > 0 && feeds_only_integers(result) ? writing_.quantization(result) : nullptr);
    } else {
      const Parameters parameters = node_parameters();
      append_tagged(parameters.weights.value());
      if (parameters.bias) append_floats(weights_, *parameters.bias);
    }
    make(result, sizes, type, {input}, settings + fused);
  }

  bool feeds_only_integers(ValueId value) const { return !is_output(value) && !read_as_real_[value]; }

  void filter(const std::string& type, Index groups, const std::string& settings) {
    if (skipped_axes() == 0) fail<Unsupported>("an image whose first axis is not the batch");
    const Parameters parameters = node_parameters();
    weighted(type + (groups > 1 ? "DepthWise" : "") + (input_shape().size() == 5 ? "3D" : ""), operands(1)[0],
             sizes_of(node_->output()),
             fmt::format("{} 5={:d} 6={}{}", settings, parameters.bias.has_value(), parameters.weights.value().size(),
                         groups > 1 ? fmt::format(" 7={}", groups) : ""),
             groups);
  }

  void inner_product(Net::BlobId input, const Shape& sizes) {
    const Parameters parameters = node_parameters();
    weighted(
        "InnerProduct", input, sizes,
        fmt::format("0={} 1={:d} 2={}", sizes.back(), parameters.bias.has_value(), parameters.weights.value().size()));
  }

  // It flattens any input but a matrix itself.
  void inner_product(Index outputs) {
    const Blob& input = blobs_.at(x());
    inner_product(input.sizes.size() == 2 ? blob(x(), {element_count(input.sizes)}) : input.id, {outputs});
  }

  void put(const Conv& conv) {
    const bool on_vector = blobs_.at(x()).sizes == Shape{input_shape()[1]} && skipped_axes() == 1;
    if (on_vector && conv.groups == 1 && conv.window == Window{}) return inner_product(conv.channels);
    filter("Convolution", conv.groups, filter_text(conv.channels, conv.window));
  }

  void put(const Conv3d& conv) {
    filter("Convolution", conv.plane.groups,
           filter_text(conv.plane.channels, conv.plane.window) + depth_text(conv.depth));
  }

  void put(const Deconv& deconv) { filter("Deconvolution", deconv.groups, deconvolution_text(deconv)); }

  void put(const Deconv3d& deconv) {
    filter("Deconvolution", deconv.plane.groups,
           fmt::format("{}{} 20={}", deconvolution_text(deconv.plane), depth_text(deconv.depth), deconv.extra));
  }

  void put(const Gemm& gemm) {
    const Index depth = input_shape().back();
    const Index rows = element_count(sizes_of(x())) / depth;
    if (rows == 1) return inner_product(gemm.columns);
    const Net::BlobId input = blob(x(), {rows, depth});
    if (is_int8_layer(writing_.graph(), *node_)) return inner_product(input, {rows, gemm.columns});
    const Parameters parameters = node_parameters();
    append_tagged(parameters.weights.value());
    if (parameters.bias) append_tagged(*parameters.bias);
    make(node_->output(), {rows, gemm.columns}, "Gemm", {input},
         fmt::format("3=1 5=1 6=1 7={} 8={} 9={} 10={}", rows, gemm.columns, depth, parameters.bias ? 4 : -1));
  }

  void put(const MatMul& matmul) {
    layer(skipped_axes(std::ssize(input_shape()) - 2), "MatMul", matmul.transposes_right ? "0=1" : "");
  }

  // A first axis that is not the batch joins the heads.
  void put(const Attention& attention) {
    const auto by_head = [&](ValueId value) {
      const Shape sizes = sizes_of(value);
      return sizes.size() == 3 ? sizes : Shape{sizes[0] * sizes[1], sizes[2], sizes[3]};
    };
    std::vector<Net::BlobId> inputs;
    inputs.reserve(node_->inputs.size());
    for (const ValueId input : node_->inputs) inputs.push_back(blob(input, by_head(input)));
    make(node_->output(), by_head(node_->output()), "SDPA", inputs,
         fmt::format("5={:d} 6={}", inputs.size() > 3, real_text(attention.scale)));
  }

  void put(const Rotary& rotary) {
    const Shape sizes = sizes_of(x());
    const auto table = [&](ValueId value) {
      if (!rotary.interleaved) return blob(value, {sizes[1], sizes[2]});
      std::vector<float> values = writing_.constant(value).value().values();
      for (std::size_t i = 0; 2 * i < values.size(); ++i) values[i] = values[2 * i];
      values.resize(values.size() / 2);
      return memory_data(value, std::move(values), {sizes[1], sizes[2] / 2});
    };
    make(node_->output(), sizes, "RotaryEmbed", {blob(x(), sizes), table(node_->inputs[1]), table(node_->inputs[2])},
         fmt::format("0={:d}", rotary.interleaved));
  }

  // Its blob has a row for each step, and one more for an LSTM's last cell only if that is read.
  void put(const Recurrent& recurrent) {
    const ValueId states = node_->inputs[4];
    const Index steps = sizes_of(x(), 0)[0];
    const Index hidden = writing_.shape(states)[2];
    const auto part_name = [&](const char* part) { return writing_.fresh_name(node_->name + part); };
    std::vector inputs = {blob(x(), {steps, input_shape()[2]})};
    for (Index i = 0; i < recurrent.states() && !holds_only_zeros(writing_.constant(states)); ++i) {
      const Net::BlobId all = blob(states, {recurrent.states(), hidden});
      inputs.push_back(recurrent.states() == 1
                           ? all
                           : net_.add("Crop", part_name("_state"), {all}, crop_text(0, i, 1), {1, hidden}));
    }
    const std::vector<Constant> arrays = recurrent_arrays(writing_.graph(), *node_);
    for (const Constant& array : arrays) append_tagged(array);
    const std::string type = std::array{"RNN", "GRU", "LSTM"}[recurrent.kind];
    const std::string settings = fmt::format("0={} 1={} 2={:d}", hidden, arrays[0].size(), recurrent.reverse);
    if (!is_last_cell_read(writing_.graph(), *node_))
      return make(node_->output(), {steps, hidden}, type, inputs, settings);
    const Net::BlobId sequence = net_.add(type, part_name("_steps"), inputs, settings, {steps, hidden});
    net_.add_output(part_name("_last_hidden"), {1, hidden});
    const Net::BlobId cell = net_.add_output(part_name("_last_cell"), {1, hidden});
    make(node_->output(), {steps + 1, hidden}, "Concat", {sequence, cell}, "0=0");
  }

  void global_pooling(Pool::Kind kind) {
    make(node_->output(), {input_shape()[1]}, "Pooling", operands(1), fmt::format("0={:d} 4=1", kind == Pool::average));
  }

  void put(const Pool& pool) {
    if (is_dilated(pool.window)) fail<Unsupported>("a pooling with dilation");
    if (pool.is_global(input_shape()) && skipped_axes() == 1) return global_pooling(pool.kind);
    image_layer("Pooling", pooling_text(pool, pool.divides_by_padding(input_shape())));
  }

  void put(const Pool3d& pool) {
    if (is_dilated(volume_window(pool))) fail<Unsupported>("a pooling with dilation");
    const Slide& depth = pool.depth;
    image_layer("Pooling3D",
                fmt::format("{} 21={} 22={} 23={} 16={}", pooling_text(pool.plane, pool.plane.count_padding),
                            depth.kernel, depth.stride, depth.pad_before, depth.pad_after));
  }

  void put(const Activation& activation) {
    static const std::map<Activation::Kind, std::string> types = {{Activation::clamp, "Clip"},
                                                                  {Activation::leaky, "ReLU"},
                                                                  {Activation::hard_sigmoid, "HardSigmoid"},
                                                                  {Activation::hard_swish, "HardSwish"},
                                                                  {Activation::sigmoid, "Sigmoid"},
                                                                  {Activation::swish, "Swish"},
                                                                  {Activation::tanh, "TanH"},
                                                                  {Activation::exp, "Exp"}};
    if (activation.kind == Activation::none) return put(Reshape{});
    if (activation == Activation::relu()) return each_value(x(), "ReLU");
    std::string settings;
    if (activation.kind <= Activation::hard_swish) settings = "0=" + real_text(activation.a);
    if (!settings.empty() && activation.kind != Activation::leaky) settings += " 1=" + real_text(activation.b);
    each_value(x(), types.at(activation.kind), settings);
  }

  void put(const Unary& unary) {
    static const std::map<Unary::Kind, int> numbers = {
        {Unary::abs, 0}, {Unary::floor, 2}, {Unary::ceil, 3},        {Unary::sqrt, 5},   {Unary::log, 8},
        {Unary::sin, 9}, {Unary::cos, 10},  {Unary::reciprocal, 15}, {Unary::round, 18}, {Unary::sign, 20}};
    switch (unary.kind) {
      case Unary::power: return each_value(x(), "Power", "0=" + real_text(unary.a));
      case Unary::elu: return each_value(x(), "ELU", "0=" + real_text(unary.a));
      case Unary::erf: return each_value(x(), "Erf");
      case Unary::gelu: return each_value(x(), "GELU");
      case Unary::gelu_tanh: return each_value(x(), "GELU", "0=1");
      case Unary::softplus: return each_value(x(), "Softplus");
      case Unary::mish: return each_value(x(), "Mish");
      default:
        if (!numbers.contains(unary.kind)) fail_lacking(*node_);
        return each_value(x(), "UnaryOp", fmt::format("0={}", numbers.at(unary.kind)));
    }
  }

  void put(const Binary& binary) {
    const std::optional<WithConstant> step = writing_.with_constant(*node_);
    if (binary.kind == Binary::prelu) {
      const Net::BlobId input = blob(x(), sizes_of(x(), 1));
      append_floats(weights_, step.value().constant);
      return make(node_->output(), sizes_of(x(), 1), "PReLU", {input}, fmt::format("0={}", step->constant.size()));
    }
    if (const std::optional<Affine> chain = skipped_axes() == 1 ? writing_.channel_affine(*node_) : std::nullopt) {
      const Net::BlobId input = blob(chain->input, sizes_of(chain->input));
      writing_.absorb(*chain);
      append_floats(weights_, chain->scale);
      append_floats(weights_, chain->shift);
      return make(chain->output, sizes_of(chain->input), "Scale", {input},
                  fmt::format("0={} 1=1", chain->scale.size()));
    }
    int number = binary.kind;  // ncnn numbers them alike
    if (!step || step->constant.size() > 1) return layer(skipped_axes(), "BinaryOp", fmt::format("0={}", number));
    if (step->constant_first && binary.kind == Binary::subtract) number = 7;
    if (step->constant_first && binary.kind == Binary::divide) number = 8;
    const float scalar = step->constant.values()[0];
    if (!std::isinf(scalar))
      return each_value(step->variable, "BinaryOp", fmt::format("0={} 1=1 2={}", number, real_text(scalar)));
    // A setting cannot be infinite, and a mask must stay so.
    const Net::BlobId infinity = blob(node_->inputs[step->constant_first ? 0 : 1], {1});
    const Blob input = blobs_.at(step->variable);
    make(node_->output(), input.sizes, "BinaryOp", {input.id, infinity}, fmt::format("0={}", number));
  }

  void put(const Lrn& lrn) {
    image_layer("LRN", fmt::format("1={} 2={} 3={} 4={}", lrn.size, real_text(lrn.alpha), real_text(lrn.beta),
                                   real_text(lrn.bias)));
  }

  void put(const Softmax& softmax) {
    const Index skipped = skipped_axes(softmax.axis);
    const Shape line = {input_shape()[softmax.axis]};
    if (blobs_.at(x()).sizes == line) return each_value(x(), "Softmax", "0=0 1=1");
    layer(skipped, "Softmax", fmt::format("0={} 1=1", softmax.axis - skipped));
  }

  void put(const Reduce& reduce) {
    const Index skipped = skipped_axes(reduce.axes.begin);
    const bool over_image = skipped == 1 && input_shape().size() == 4 && reduce.axes.begin == 2 && reduce.axes.end == 4;
    if (over_image && reduce.kind == Reduce::mean) return global_pooling(Pool::average);
    constexpr std::array kNumbers = {0, 3, 4, 5, 6};
    Shape axes(reduce.axes.size());
    std::iota(axes.begin(), axes.end(), reduce.axes.begin - skipped);
    layer(skipped, "Reduction",
          fmt::format("0={} 1=0 -23303={},{} 4=1 5=1", kNumbers[reduce.kind], axes.size(), fmt::join(axes, ",")));
  }

  void put(const CumSum& sums) {
    const Index skipped = skipped_axes(sums.axis);
    layer(skipped, "CumulativeSum", fmt::format("0={}", sums.axis - skipped));
  }

  // The input as a matrix, each of whose rows has all the axes from this one on.
  Shape rows_from(Index axis) const {
    const Index size = element_count(std::span(input_shape()).subspan(axis));
    return {element_count(sizes_of(x(), axis > 0 && starts_with_batch(x()) ? 1 : 0)) / size, size};
  }

  void put(const RmsNorm& norm) {
    const Shape sizes = rows_from(norm.axis);
    const Net::BlobId input = blob(x(), sizes);
    append_floats(weights_, norm_operand(writing_.graph(), *node_, 1, {norm.axis, std::ssize(input_shape())}).value());
    make(node_->output(), sizes, "RMSNorm", {input}, fmt::format("0={} 1={} 2=1", sizes[1], real_text(norm.epsilon)));
  }

  void put(const GroupNorm& norm) {
    const Shape sizes = sizes_of(x());
    const Net::BlobId input = blob(x(), sizes);
    for (const std::size_t operand : {1, 2})
      append_floats(weights_, norm_operand(writing_.graph(), *node_, operand, {1, 2}).value());
    const std::string epsilon = real_text(norm.epsilon);
    if (norm.groups == sizes[0] && sizes.size() > 2) {
      return make(node_->output(), sizes, "InstanceNorm", {input}, fmt::format("0={} 1={} 2=1", sizes[0], epsilon));
    }
    make(node_->output(), sizes, "GroupNorm", {input},
         fmt::format("0={} 1={} 2={} 3=1", norm.groups, sizes[0], epsilon));
  }

  void put(const Normalize& normalize) {
    const Shape sizes = rows_from(normalize.axis);
    const Net::BlobId input = blob(x(), sizes);
    const Affine chain =
        writing_.affine_from(writing_.sole_reader(node_->output()), {normalize.axis, std::ssize(input_shape())});
    const bool scales = !chain.nodes.empty();
    writing_.absorb(chain);
    if (scales) append_floats(weights_, chain.scale);
    if (scales) append_floats(weights_, chain.shift);
    make(scales ? chain.output : node_->output(), sizes, "LayerNorm", {input},
         fmt::format("0={} 1={} 2={:d}", sizes[1], real_text(normalize.epsilon), scales));
  }

  void put(const DepthToSpace& spread) { image_layer("PixelShuffle", fmt::format("0={} 1=1", spread.block[0])); }
  void put(const Shuffle& shuffle) { image_layer("ShuffleChannel", fmt::format("0={}", shuffle.groups)); }

  void put(const Resize& resize) {
    const bool linear = resize.kind == Resize::linear;
    image_layer("Interp", fmt::format("0={} 3={} 4={} 6={:d}", linear ? 2 : 1, resize.axes[0].size, resize.axes[1].size,
                                      linear && !samples_as(resize, input_shape(), Sampling::half_pixel)));
  }

  void put(const Concat& concat) {
    const Index skipped = skipped_axes(concat.axis);
    layer(skipped, "Concat", fmt::format("0={}", concat.axis - skipped));
  }

  void put(const Slice& part) {
    if (part.axis == 0 && operator_of<Recurrent>(writing_.producer(x())) != nullptr) {
      const Blob rows = blobs_.at(x());
      const Shape sizes = {part.count, input_shape()[2]};
      if (rows.sizes == sizes) return put(Reshape{});
      return make(node_->output(), sizes, "Crop", {rows.id}, crop_text(0, part.begin, part.count));
    }
    const Index skipped = skipped_axes(part.axis);
    layer(skipped, "Crop", crop_text(part.axis - skipped, part.begin, part.count));
  }

  // With constant indices it repeats an axis of size 1. Any others are token numbers, and choose the rows of a table.
  void put(const Gather& gather) {
    const ValueId indices = node_->inputs[1];
    if (writing_.constant(indices)) {
      const Index skipped = skipped_axes(gather.axis);
      return layer(skipped, "Tile", fmt::format("0={} 1={}", gather.axis - skipped, writing_.shape(indices)[0]));
    }
    const Constant& table = writing_.constant(x()).value();
    const Shape sizes = {element_count(blobs_.at(indices).sizes), table.size() / table.shape()[0]};
    const Net::BlobId tokens = blob(indices, {sizes[0]});
    append_tagged(table);
    make(node_->output(), sizes, "Embed", {tokens},
         fmt::format("0={} 1={} 3={}", sizes[1], table.shape()[0], table.size()));
  }

  // Only token numbers are cast, and they are i32 from the start.
  void put(const Cast& /*op*/) { blobs_[node_->output()] = blobs_.at(x()); }

  void put(const Pad& pad) {
    const Index rank = std::ssize(pad.before);
    std::string settings = "5=" + real_text(pad.value);
    Index first = rank;
    for (Index axis = rank - 1; axis >= 0; --axis) {
      if (pad.before[axis] + pad.after[axis] == 0) continue;
      if (axis < rank - 3) fail<Unsupported>("padding outside the last three axes");
      const int id = std::array{2, 0, 7}[rank - 1 - axis];
      settings += fmt::format(" {}={} {}={}", id, pad.before[axis], id + 1, pad.after[axis]);
      first = axis;
    }
    layer(skipped_axes(first), "Padding", settings);
  }

  // ncnn numbers the permutations in lexicographic order.
  void put(const Transpose& transpose) {
    const Index skipped = skipped_axes(transpose.order[0] == 0 ? 1 : 0);
    Shape order(transpose.order.begin() + skipped, transpose.order.end());
    int number = 0;
    while (std::prev_permutation(order.begin(), order.end())) ++number;
    layer(skipped, "Permute", fmt::format("0={}", number));
  }

  void put(const Reshape& /*op*/) {
    if (is_integral(writing_.type(x()))) return put(Cast{});
    const Shape sizes = sizes_of(node_->output());
    const Blob source = writing_.constant(x()) ? Blob{blob(x(), sizes), sizes} : blobs_.at(x());
    if (is_output(node_->output())) return make(node_->output(), sizes, "Reshape", {source.id}, sizes_text(sizes));
    blobs_[node_->output()] = source;
  }

  template <class Other>
  void put(const Other& /*op*/) {
    fail_lacking(*node_);
  }

  Writing writing_;
  std::vector<bool> outputs_ = find_outputs(writing_.graph());
  std::vector<bool> read_as_real_ = find_read_as_real(writing_.graph());
  Net net_;
  std::string weights_;
  std::map<ValueId, Blob> blobs_;
  const Node* node_ = nullptr;
};

}  // namespace

Written write(const Graph& graph, const Path& name) {
  const Graph decomposed = in_ncnn_dialect(with_int8_groups_split(graph));
  return ParamWriter(with_asymmetric_ranges_as_clamps(decomposed)).write(name);
}

}  // namespace ridge::ncnn
