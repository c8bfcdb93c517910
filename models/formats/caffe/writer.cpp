#include "models/formats/caffe/writer.h"

#include <algorithm>
#include <cmath>

#include "formats/caffe/schema.pb.h"
#include "models/formats/caffe/dialect.h"
#include "models/formats/common/protobuf.h"
#include "models/formats/common/writing.h"
#include "support/error.h"

namespace ridge::caffe {
namespace {

constexpr int kNameField = 1;  // of a net

void set_sizes(schema::Dims& dims, const Shape& sizes) { dims.mutable_dim()->Add(sizes.begin(), sizes.end()); }

void add_blob(schema::Layer& layer, const Constant& constant) {
  schema::Blob& blob = *layer.add_blobs();
  set_sizes(*blob.mutable_shape(), constant.shape());
  blob.mutable_data()->Resize(static_cast<int>(constant.size()), 0);
  constant.read(0, {blob.mutable_data()->mutable_data(), static_cast<std::size_t>(constant.size())});
}

template <class Settings>
void set_window(Settings& settings, const Window& window) {
  const auto& [down, across] = window;
  if (down.kernel == across.kernel && down.stride == across.stride && down.pad_before == across.pad_before) {
    settings.add_kernel_size(down.kernel);
    if (down.stride > 1) settings.add_stride(down.stride);
    if (down.pad_before > 0) settings.add_pad(down.pad_before);
    return;
  }
  settings.set_kernel_h(down.kernel);
  settings.set_kernel_w(across.kernel);
  settings.set_stride_h(down.stride);
  settings.set_stride_w(across.stride);
  settings.set_pad_h(down.pad_before);
  settings.set_pad_w(across.pad_before);
}

class NetWriter {
 public:
  explicit NetWriter(Graph graph) : writing_(std::move(graph), sanitizer_keeping("-./:")) {}

  Written write(const Path& name) {
    for (const Port& port : writing_.graph().inputs) {
      schema::Layer& layer = append("Input", {}, writing_.name(port.value), writing_.name(port.value));
      set_sizes(*layer.mutable_input_param()->add_shape(), writing_.shape(port.value));
    }
    writing_.write_nodes("Caffe", [&](const Node& node) {
      node_ = &node;
      std::visit([&](const auto& op) { put(op); }, node.op);
    });
    std::string weights = message_bytes(net_);
    for (schema::Layer& layer : *net_.mutable_layer()) layer.clear_blobs();
    Written written = writing_.ports();
    written.files = {{name, message_text(net_)},
                     {Path(name).replace_extension(".caffemodel"), std::move(weights), mark_in_field(kNameField)}};
    return written;
  }

 private:
  const Shape& input_shape() const { return writing_.shape(node_->inputs[0]); }
  const Constant& node_weights() const { return writing_.graph().weights(*node_); }
  std::optional<Constant> node_bias() const { return writing_.graph().parameters(*node_).bias; }

  const std::string& bottom(ValueId value) const {
    if (writing_.constant(value)) fail<Unsupported>("a constant as a layer's input");
    return writing_.result_name(value);
  }

  schema::Layer& append(const std::string& type, const std::vector<std::string>& bottoms, const std::string& name,
                        const std::string& top) {
    schema::Layer& layer = *net_.add_layer();
    layer.set_name(name);
    layer.set_type(type);
    for (const std::string& one : bottoms) layer.add_bottom(one);
    if (!top.empty()) layer.add_top(top);
    return layer;
  }
  schema::Layer& making(ValueId output, const std::string& type, const std::vector<std::string>& bottoms) {
    return append(type, bottoms, writing_.name(output), writing_.result_name(output));
  }
  // The current node as one layer.
  schema::Layer& as(const std::string& type) {
    std::vector<std::string> bottoms;
    for (const ValueId input : node_->value_inputs()) bottoms.push_back(bottom(input));
    return making(node_->output(), type, bottoms);
  }

  schema::Layer& weighted(const std::string& type, const Constant& weights) {
    schema::Layer& layer = as(type);
    add_blob(layer, weights);
    if (const std::optional<Constant> bias = node_bias()) add_blob(layer, *bias);
    return layer;
  }

  template <class Filter>
  void put_filter(const std::string& type, const Filter& filter, const Constant& weights) {
    schema::Convolution& settings = *weighted(type, weights).mutable_convolution_param();
    settings.set_num_output(filter.channels);
    if (!node_bias()) settings.set_bias_term(false);
    if (filter.groups > 1) settings.set_group(filter.groups);
    set_window(settings, filter.window);
    if (!is_dilated(filter.window)) return;
    for (const Slide& slide : filter.window) settings.add_dilation(slide.dilation);
  }

  void put(const Conv& conv) { put_filter("Convolution", conv, node_weights()); }

  void put(const Deconv& deconv) {
    for (const int axis : {0, 1}) {
      if (deconv.extra[axis] <= deconv.window[axis].pad_after) continue;
      fail<Unsupported>("a transposed convolution with outputs past its last filter");
    }
    put_filter("Deconvolution", deconv, filters_by_input(writing_.graph(), *node_));
  }

  void put(const Gemm& gemm) {
    schema::InnerProduct& settings = *weighted("InnerProduct", node_weights()).mutable_inner_product_param();
    settings.set_num_output(gemm.columns);
    if (!node_bias()) settings.set_bias_term(false);
    if (input_shape().size() != 2) settings.set_axis(static_cast<int>(input_shape().size()) - 1);
  }

  void put(const Pool& pool) {
    if (is_dilated(pool.window)) fail<Unsupported>("a pooling with dilation");
    schema::Pooling& settings = *as("Pooling").mutable_pooling_param();
    settings.set_pool(pool.kind == Pool::max ? schema::Pooling::MAX : schema::Pooling::AVE);
    if (pool.is_global(input_shape())) return settings.set_global_pooling(true);
    if (evenly_padded(pool, input_shape()).window != pool.window)
      fail<Unsupported>("a pooling with such uneven padding");
    set_window(settings, pool.window);
  }

  void put(const Activation& activation) {
    static const std::map<Activation::Kind, std::string> types = {{Activation::clamp, "ReLU"},
                                                                  {Activation::leaky, "ReLU"},
                                                                  {Activation::sigmoid, "Sigmoid"},
                                                                  {Activation::tanh, "TanH"},
                                                                  {Activation::exp, "Exp"}};
    schema::Layer& layer = as(types.at(activation.kind));
    if (activation.kind == Activation::leaky) layer.mutable_relu_param()->set_negative_slope(activation.a);
  }

  void put(const Unary& unary) {
    static const std::map<Unary::Kind, std::string> types = {{Unary::abs, "AbsVal"},
                                                             {Unary::power, "Power"},
                                                             {Unary::log, "Log"},
                                                             {Unary::elu, "ELU"},
                                                             {Unary::softplus, "BNLL"}};
    if (!types.contains(unary.kind)) fail_lacking(*node_);
    schema::Layer& layer = as(types.at(unary.kind));
    if (unary.kind == Unary::power) layer.mutable_power_param()->set_power(unary.a);
    if (unary.kind == Unary::elu) layer.mutable_elu_param()->set_alpha(unary.a);
  }

  void put_chain(const Affine& chain) {
    writing_.absorb(chain);
    const bool is_uniform = chain.scale.size() == 1;
    schema::Layer& layer = making(chain.output, is_uniform ? "Power" : "Scale", {bottom(chain.input)});
    if (is_uniform) {
      layer.mutable_power_param()->set_scale(chain.scale.values()[0]);
      layer.mutable_power_param()->set_shift(chain.shift.values()[0]);
    } else {
      layer.mutable_scale_param()->set_bias_term(true);
      add_blob(layer, chain.scale);
      add_blob(layer, chain.shift);
    }
  }

  // Scale and Bias take an operand that has only the axes along which it varies.
  void put_broadcast(bool adds) {
    const ValueId operand = node_->inputs[1];
    const Range axes = shared_axes(writing_.shape(operand), input_shape()).value();
    const Shape sizes(input_shape().begin() + axes.begin, input_shape().begin() + axes.end);
    const std::optional<Constant>& constant = writing_.constant(operand);
    std::vector<std::string> bottoms = {bottom(node_->inputs[0])};
    if (!constant) {
      const std::string& name = bottoms.emplace_back(writing_.fresh_name(node_->name + "_operand"));
      set_sizes(*append("Reshape", {bottom(operand)}, name, name).mutable_reshape_param()->mutable_shape(), sizes);
    }
    schema::Layer& layer = making(node_->output(), adds ? "Bias" : "Scale", bottoms);
    schema::Scale& settings = adds ? *layer.mutable_bias_param() : *layer.mutable_scale_param();
    settings.set_axis(static_cast<int>(axes.begin));
    if (!constant) return;
    settings.set_num_axes(static_cast<int>(axes.size()));
    add_blob(layer, constant->reshaped(sizes));
  }

  void put(const Binary& binary) {
    const std::optional<Constant>& constant = writing_.constant(node_->inputs[1]);
    if (binary.kind == Binary::prelu) {
      schema::Layer& layer = making(node_->output(), "PReLU", {bottom(node_->inputs[0])});
      const bool shared = constant.value().size() == 1;
      if (shared) layer.mutable_prelu_param()->set_channel_shared(true);
      return add_blob(layer, constant->reshaped(shared ? Shape() : Shape{constant->size()}));
    }
    // Caffe makes a minimum of differences, and those of infinite bounds are NaN.
    const auto is_infinite = [](float value) { return std::isinf(value); };
    if (binary.kind == Binary::multiply && constant && std::ranges::any_of(constant->values(), is_infinite)) {
      fail<Unsupported>("a choice between tensors, or another product with infinity");
    }
    if (const Affine chain = writing_.affine_from(node_, {0, 0}); !chain.nodes.empty()) return put_chain(chain);
    if (const std::optional<Affine> chain = writing_.channel_affine(*node_)) return put_chain(*chain);
    if (constant || writing_.shape(node_->inputs[1]) != input_shape()) return put_broadcast(binary.kind == Binary::add);
    schema::Layer& layer = as("Eltwise");
    if (binary.kind == Binary::multiply) layer.mutable_eltwise_param()->set_operation(schema::Eltwise::PROD);
    if (binary.kind == Binary::max) layer.mutable_eltwise_param()->set_operation(schema::Eltwise::MAX);
    if (binary.kind != Binary::subtract) return;
    for (const float sign : {1.0F, -1.0F}) layer.mutable_eltwise_param()->add_coeff(sign);
  }

  void put(const Lrn& lrn) {
    schema::Lrn& settings = *as("LRN").mutable_lrn_param();
    settings.set_local_size(lrn.size);
    settings.set_alpha(lrn.alpha);
    settings.set_beta(lrn.beta);
    settings.set_k(lrn.bias);
  }

  void put(const Softmax& softmax) { as("Softmax").mutable_softmax_param()->set_axis(static_cast<int>(softmax.axis)); }
  void put(const Concat& concat) { as("Concat").mutable_concat_param()->set_axis(static_cast<int>(concat.axis)); }
  void put(const Reshape& reshape) {
    set_sizes(*as("Reshape").mutable_reshape_param()->mutable_shape(), reshape.shape);
  }

  // The pieces around the wanted one are silenced, or they would be outputs.
  void put(const Slice& part) {
    const Index end = part.begin + part.count;
    const Index size = input_shape()[part.axis];
    if (part.count == size) return put(Reshape{input_shape()});
    schema::Layer& layer = append("Slice", {bottom(node_->inputs[0])}, writing_.name(node_->output()), "");
    layer.mutable_slice_param()->set_axis(static_cast<int>(part.axis));
    std::vector<std::string> unwanted;
    const auto drop_piece = [&](Index point) {
      layer.mutable_slice_param()->add_slice_point(point);
      layer.add_top(unwanted.emplace_back(writing_.fresh_name(node_->name + "_rest")));
    };
    if (part.begin > 0) drop_piece(part.begin);
    layer.add_top(writing_.name(node_->output()));
    if (end < size) drop_piece(end);
    append("Silence", unwanted, writing_.fresh_name(node_->name + "_silence"), "");
  }

  template <class Other>
  void put(const Other& /*op*/) {
    fail_lacking(*node_);
  }

  Writing writing_;
  schema::Net net_;
  const Node* node_ = nullptr;
};

}  // namespace

Written write(const Graph& graph, const Path& name) { return NetWriter(in_caffe_operators(graph)).write(name); }

}  // namespace ridge::caffe
