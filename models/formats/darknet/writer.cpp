#include "models/formats/darknet/writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "models/formats/common/synthetic_mark.h"
#include "models/formats/common/writing.h"
#include "models/formats/darknet/activations.h"
#include "support/error.h"

namespace ridge::darknet {
namespace {

constexpr Index kInput = -1;

// Darknet's tensors are images; a vector is one of a single pixel.
Shape as_image(Shape shape) {
  if (shape.size() != 2 && shape.size() != 4) fail<Unsupported>("a tensor that is neither an image nor a vector");
  shape.resize(4, 1);
  return shape;
}

std::string stride_text(const Window& window) {
  if (window[0].kernel != window[1].kernel) fail<Unsupported>("a window that is not square");
  if (window[0].stride == window[1].stride)
    return fmt::format("size={}\nstride={}\n", window[0].kernel, window[0].stride);
  return fmt::format("size={}\nstride_y={}\nstride_x={}\n", window[0].kernel, window[0].stride, window[1].stride);
}

// The padding of both ends together that gives this window, if `step` apart. The start gets the smaller half.
Index total_padding(const Window& window, const Shape& input, Index step) {
  for (Index total = 2 * window[0].pad_before; total < 2 * window[0].pad_before + 2; total += step) {
    const auto gives = [&](int axis) {
      Slide slide = window[axis];
      slide.pad_before = total / 2;
      slide.pad_after = total - total / 2;
      return slide_alike(slide, window[axis], input[2 + axis]);
    };
    if (gives(0) && gives(1)) return total;
  }
  fail<Unsupported>("a window with uneven padding");
}

// Each layer reads the one before it, unless a route names another.
class CfgWriter {
 public:
  explicit CfgWriter(const Graph& graph) : writing_(graph, sanitizer_keeping("")) {}

  Written write(const Path& name) {
    const Graph& graph = writing_.graph();
    if (graph.inputs.size() > 1)
      fail<Unsupported>("Darknet cannot express a second input ('{}')", graph.inputs[1].name);
    const ValueId input = graph.inputs[0].value;
    const Shape& sizes = writing_.shape(input);
    if (sizes.size() != 2 && sizes.size() != 4) {
      fail<Unsupported>("Darknet cannot express an input that is neither an image nor a vector ('{}')",
                        graph.inputs[0].name);
    }
    const ImageShape image(as_image(sizes));
    text_ = fmt::format("[net]\nbatch={}\nchannels={}\nheight={}\nwidth={}\n", image.batch, image.channels,
                        image.height, image.width);
    const std::array<std::int32_t, 5> header = {0, 2, 0, 0, 0};  // version 0.2.0, and no image seen
    weights_.assign(reinterpret_cast<const char*>(header.data()), sizeof(header));
    places_[input] = {kInput, as_image(sizes)};
    // No route can name the input.
    if (writing_.sole_reader(input) == nullptr) section(input, "activation", "activation=linear\n");

    writing_.write_nodes("Darknet", [&](const Node& node) {
      node_ = &node;
      // Later nodes are still checked after a refusal.
      for (const ValueId output : node.outputs) places_[output] = {count_, {}};
      std::visit([&](const auto& op) { put(op); }, node.op);
    });
    Written written{
        .files = {{name, text_},
                  {Path(name).replace_extension(".weights"), std::move(weights_), std::string(kSyntheticMark)}},
        .inputs = {{"input"}}};
    for (const Port& port : graph.outputs)
      written.outputs.push_back({fmt::format("layer{}", places_[port.value].layer)});
    return written;
  }

 private:
  struct Place {
    Index layer = kInput;
    Shape image;  // as Darknet sees it, which a reshape does not change; empty after a refusal
  };

  const Shape& input_shape() const { return writing_.shape(node_->inputs[0]); }

  Index layer_of(ValueId value) const {
    if (writing_.constant(value)) fail<Unsupported>("a constant as a layer's input");
    return places_.at(value).layer;
  }
  // For a layer to which the shape matters.
  Index image_of(ValueId value) const {
    const Index layer = layer_of(value);
    const Shape& seen = places_.at(value).image;
    if (!seen.empty() && seen != as_image(writing_.shape(value))) fail<Unsupported>("a layer on a reshaped image");
    return layer;
  }

  void append(std::string_view type, const std::string& settings) {
    text_ += fmt::format("\n# layer{}\n[{}]\n{}", count_++, type, settings);
  }
  void follow(Index layer) {
    if (layer != count_ - 1) append("route", fmt::format("layers={}\n", layer));
  }
  void section(ValueId output, std::string_view type, const std::string& settings) {
    places_[output] = {count_, as_image(writing_.shape(output))};
    append(type, settings);
  }
  // Writes a section, and fuses into it the activation that follows.
  void activated(ValueId output, std::string_view type, const std::string& settings) {
    const Node* next = writing_.sole_reader(output);
    const std::optional<std::string> activation = next != nullptr ? activation_name(next->op) : std::nullopt;
    if (activation) writing_.absorb(*next);
    section(activation ? next->output() : output, type,
            settings + "activation=" + activation.value_or("linear") + "\n");
  }

  void append_weights(const Parameters& parameters) {
    const Constant& weights = parameters.weights.value();
    append_floats(weights_, parameters.bias.value_or(Constant::filled({weights.shape()[0]}, 0)));
    append_floats(weights_, weights);
  }

  // A 1x1 convolution ignores its padding and, in the original Darknet, its stride. So a layer before it subsamples the
  // image: a 1x1 pooling, or with padding a 3x3 filter that keeps the centre.
  void subsample(Window window, Index padding) {
    if (padding == 0) return append("maxpool", stride_text(window) + "padding=0\n");
    const Index channels = input_shape()[1];
    Tensor centres{{channels, 9}, std::vector<float>(9 * channels)};
    for (Index channel = 0; channel < channels; ++channel) centres.values[9 * channel + 4] = 1;
    append_weights({Constant(centres)});
    window[0].kernel = window[1].kernel = 3;
    append("convolutional", fmt::format("filters={0}\n{1}padding={2}\ngroups={0}\nactivation=linear\n", channels,
                                        stride_text(window), padding + 1));
  }

  void put(Conv conv) {
    const Slide& slide = conv.window[0];
    Index padding = total_padding(conv.window, input_shape(), 2) / 2;
    follow(image_of(node_->inputs[0]));
    if (slide.kernel == 1 && (padding > 0 || slide.stride * conv.window[1].stride > 1)) {
      subsample(conv.window, std::exchange(padding, 0));
      conv.window = {};
    }
    std::string settings = fmt::format("filters={}\n{}", conv.channels, stride_text(conv.window));
    if (is_dilated(conv.window)) {
      if (2 * padding != slide.span() - 1 || slide.kernel % 2 == 0 || slide.dilation != conv.window[1].dilation) {
        fail<Unsupported>("a dilated convolution that changes the image's size");
      }
      settings += fmt::format("pad=1\ndilation={}\n", slide.dilation);
    } else {
      settings += padding == slide.kernel / 2 ? "pad=1\n" : fmt::format("padding={}\n", padding);
    }
    if (conv.groups > 1) settings += fmt::format("groups={}\n", conv.groups);
    append_weights(writing_.graph().parameters(*node_));
    activated(node_->output(), "convolutional", settings);
  }

  void put(const Gemm& gemm) {
    if (input_shape().size() != 2) fail<Unsupported>("a GEMM on a tensor of more than two axes");
    follow(layer_of(node_->inputs[0]));
    append_weights(writing_.graph().parameters(*node_));
    activated(node_->output(), "connected", fmt::format("output={}\n", gemm.columns));
  }

  void put(const Pool& pool) {
    if (is_dilated(pool.window)) fail<Unsupported>("a pooling with dilation");
    follow(image_of(node_->inputs[0]));
    if (pool.kind == Pool::average && pool.is_global(input_shape())) return section(node_->output(), "avgpool", "");
    if (pool.divides_by_padding(input_shape())) fail<Unsupported>("an average that counts its padding");
    section(node_->output(), pool.kind == Pool::max ? "maxpool" : "local_avgpool",
            fmt::format("{}padding={}\n", stride_text(pool.window), total_padding(pool.window, input_shape(), 1)));
  }

  void put(const Reduce& reduce) {
    const bool over_image = input_shape().size() == 4 && reduce.axes.begin == 2 && reduce.axes.end == 4;
    if (!over_image || (reduce.kind != Reduce::mean && reduce.kind != Reduce::max)) fail_lacking(*node_);
    put(Pool{reduce.kind == Reduce::max ? Pool::max : Pool::average,
             {Slide{input_shape()[2]}, Slide{input_shape()[3]}}});
  }

  void put_activation() {
    const std::optional<std::string> name = activation_name(node_->op);
    if (!name) fail_lacking(*node_);
    follow(layer_of(node_->inputs[0]));
    places_[node_->output()] = {count_, places_.at(node_->inputs[0]).image};
    append("activation", "activation=" + *name + "\n");
  }
  void put(const Activation& /*op*/) { put_activation(); }
  void put(const Unary& /*op*/) { put_activation(); }

  // The two Darknets store a batch norm differently, and agree on a depthwise convolution.
  void put_chain(const Affine& chain) {
    writing_.absorb(chain);
    follow(image_of(chain.input));
    append_weights({chain.scale, chain.shift});
    activated(chain.output, "convolutional",
              fmt::format("filters={0}\nsize=1\nstride=1\ngroups={0}\n", chain.scale.size()));
  }

  void put(const Binary& binary) {
    if (const Affine chain = writing_.affine_from(node_, {1, 2}); !chain.nodes.empty()) return put_chain(chain);
    ValueId first = node_->inputs[0];
    ValueId second = node_->inputs[1];
    const Shape& whole = writing_.shape(node_->output());
    const bool alike = writing_.shape(first) == writing_.shape(second);
    if (alike ? layer_of(second) == count_ - 1 : writing_.shape(first) == whole) std::swap(first, second);
    const bool gates =
        writing_.shape(second) == whole && as_image(writing_.shape(first)) == Shape{whole[0], whole[1], 1, 1};
    if (binary.kind != Binary::add && binary.kind != Binary::multiply) fail_lacking(*node_);
    if (!alike && (binary.kind == Binary::add || !gates)) fail<Unsupported>("arithmetic on tensors of two shapes");
    const std::string from = fmt::format("from={}\n", image_of(second));
    follow(image_of(first));
    activated(node_->output(), binary.kind == Binary::add ? "shortcut" : (alike ? "sam" : "scale_channels"), from);
  }

  void put(const Softmax& softmax) {
    const std::span sizes(input_shape());
    const bool is_last = element_count(sizes.subspan(softmax.axis + 1)) == 1;
    if (softmax.axis == 0 || (!is_last && softmax.axis != 1)) fail_lacking(*node_);
    follow(is_last ? layer_of(node_->inputs[0]) : image_of(node_->inputs[0]));
    places_[node_->output()] = {count_, places_.at(node_->inputs[0]).image};
    append("softmax",
           is_last ? fmt::format("groups={}\n", element_count(sizes.subspan(1, softmax.axis - 1))) : "spatial=1\n");
  }

  void put(const Resize& resize) {
    const Index stride = resize.axes[0].size / input_shape()[2];
    const bool whole =
        resize.axes[0].size == stride * input_shape()[2] && resize.axes[1].size == stride * input_shape()[3];
    if (!whole || resize.kind != Resize::nearest || !samples_as(resize, input_shape(), Sampling::asymmetric)) {
      fail<Unsupported>("a resize that does not repeat each pixel");
    }
    follow(image_of(node_->inputs[0]));
    section(node_->output(), "upsample", fmt::format("stride={}\n", stride));
  }

  void put(const DepthToSpace& spread) {
    if (spread.block[0] != spread.block[1]) fail_lacking(*node_);
    follow(image_of(node_->inputs[0]));
    section(node_->output(), "reorg", fmt::format("stride={}\nreverse=1\n", spread.block[0]));
  }

  // A route needs a layer to name.
  Index routed(ValueId value) {
    if (image_of(value) == kInput) section(value, "activation", "activation=linear\n");
    return image_of(value);
  }

  void put(const Concat& concat) {
    if (concat.axis != 1) fail_lacking(*node_);
    Shape layers;
    for (const ValueId input : node_->inputs) layers.push_back(routed(input));
    section(node_->output(), "route", fmt::format("layers={}\n", fmt::join(layers, ",")));
  }

  void put(const Slice& part) {
    if (part.axis != 1 || part.step != 1 || input_shape()[1] % part.count != 0 || part.begin % part.count != 0) {
      fail<Unsupported>("a slice other than an equal share of the channels");
    }
    section(node_->output(), "route",
            fmt::format("layers={}\ngroups={}\ngroup_id={}\n", routed(node_->inputs[0]), input_shape()[1] / part.count,
                        part.begin / part.count));
  }

  // Layers that take no notice of shapes need none. An output gets a layer that nothing reads.
  void put(const Reshape& reshape) {
    const ValueId x = node_->inputs[0];
    const bool is_output = std::ranges::count(writing_.graph().outputs, node_->output(), &Port::value) > 0;
    if (reshape.shape.empty() || reshape.shape[0] != writing_.graph().batch()) fail_lacking(*node_);
    if (is_output && reshape.shape.size() > 2 && as_image(reshape.shape) != places_.at(x).image) fail_lacking(*node_);
    if (is_output && (layer_of(x) == kInput || writing_.sole_reader(x) == nullptr)) {
      follow(layer_of(x));
      return section(node_->output(), "activation", "activation=linear\n");
    }
    places_[node_->output()] = {layer_of(x), places_.at(x).image};
  }

  template <class Other>
  void put(const Other& /*op*/) {
    fail_lacking(*node_);
  }

  Writing writing_;
  std::string text_;
  std::string weights_;
  std::map<ValueId, Place> places_;
  Index count_ = 0;
  const Node* node_ = nullptr;
};

}  // namespace

Written write(const Graph& graph, const Path& name) { return CfgWriter(graph).write(name); }

}  // namespace ridge::darknet
