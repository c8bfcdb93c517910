// What each of ncnn's layers means. The numbers are the ids of its settings, as ncnn's operators.md lists them.
#include "models/formats/ncnn/layers.h"

#include <algorithm>
#include <cfloat>
#include <functional>
#include <map>

#include "support/error.h"

namespace ridge::ncnn {
namespace {

constexpr Index kUnset = -233;  // as padding, SAME with the odd position after
constexpr Index kSameLower = -234;

ImageShape image_of(const Layer& layer, std::size_t index = 0) {
  const Shape shape = layer.shape(index);
  if (shape.size() != 4) fail("it needs a blob of channels, height and width, and has {}", shape_text(shape));
  return ImageShape(shape);
}

// ncnn counts axes without the batch.
Index graph_axis(const Layer& layer, Index axis) {
  const Index rank = std::ssize(layer.shape());
  if (axis < 1 - rank || axis >= rank - 1) fail("its input of {} has no axis {}", shape_text(layer.shape()), axis);
  return axis < 0 ? axis + rank : axis + 1;
}

ValueId fused_activation(Layer& layer, ValueId x) {
  const Index type = layer.settings.integer(9);
  const std::vector<float> values = layer.settings.reals(10);
  const auto value = [&](std::size_t i) {
    if (i >= values.size()) fail("its activation needs {} values in array 10", i + 1);
    return values[i];
  };
  switch (type) {
    case 0: return x;
    case 1: return layer.builder.activate(x, Activation::relu());
    case 2: return layer.builder.activate(x, {Activation::leaky, value(0)});
    case 3: return layer.builder.activate(x, {Activation::clamp, value(0), value(1)});
    case 4: return layer.builder.activate(x, {Activation::sigmoid});
    case 6: return layer.builder.activate(x, {Activation::hard_swish, value(0), value(1)});
    default: fail("its activation type {} is not supported", type);
  }
}

Parameters read_parameters(Layer& layer, Index weight_count, bool has_bias) {
  if (layer.settings.integer(8) != 0) fail("it is quantised to int8, which is not supported");
  Parameters parameters{layer.weights.tagged(weight_count)};
  if (has_bias) parameters.bias = layer.weights.raw(layer.settings.integer(0));
  return parameters;
}

ValueId convolution(Layer& layer) {
  Settings& s = layer.settings;
  Slide across{s.integer(1), s.integer(3, 1), s.integer(2, 1), s.integer(4)};
  across.pad_after = s.integer(15, across.pad_before);
  Slide down{s.integer(11, across.kernel), s.integer(13, across.stride), s.integer(12, across.dilation),
             s.integer(14, across.pad_before)};
  down.pad_after = s.integer(16, down.pad_before);

  // On a vector, a 1x1 convolution is an inner product.
  const Shape given = layer.shape();
  const ValueId x =
      given.size() == 2 ? layer.builder.reshape(layer.input(), {given[0], given[1], 1, 1}) : layer.input();
  if (const Index mode = across.pad_before; mode == kUnset || mode == kSameLower) {
    down = down.padded_same(image_of(layer).height, mode == kUnset);
    across = across.padded_same(image_of(layer).width, mode == kUnset);
  }
  const Conv conv{s.integer(0), {down, across}, s.integer(7, 1)};
  const ValueId y = layer.builder.add(conv, {x}, read_parameters(layer, s.integer(6), s.integer(5) != 0));
  return fused_activation(layer, given.size() == 2 ? layer.builder.flatten(y) : y);
}

ValueId inner_product(Layer& layer) {
  Settings& s = layer.settings;
  const Gemm gemm{s.integer(0)};
  const Shape input = layer.shape();
  const bool by_rows = input.size() == 3 && gemm.columns > 0 && input[2] == s.integer(2) / gemm.columns;
  const ValueId x = by_rows ? layer.input() : layer.builder.flatten(layer.input());
  return fused_activation(layer, layer.builder.add(gemm, {x}, read_parameters(layer, s.integer(2), s.integer(1) != 0)));
}

ValueId pooling(Layer& layer) {
  enum PadMode { full, valid, same_upper, same_lower };
  Settings& s = layer.settings;
  Slide across{s.integer(1), s.integer(2, 1), 1, s.integer(3)};
  across.pad_after = s.integer(14, across.pad_before);
  Slide down{s.integer(11, across.kernel), s.integer(12, across.stride), 1, s.integer(13, across.pad_before)};
  down.pad_after = s.integer(15, down.pad_before);
  const Index mode = s.integer(5);
  if (s.integer(0) != 0 && s.integer(0) != 1) fail("its pooling type {} is not supported", s.integer(0));
  Pool pool{s.integer(0) == 0 ? Pool::max : Pool::average, {down, across}, s.integer(6) != 0};
  if (s.integer(4) != 0) return layer.builder.flatten(layer.builder.global_pool(pool.kind, layer.input()));

  const ImageShape input = image_of(layer);
  if (mode == full) {
    pool.window = {down.padded_to_ceiling(input.height), across.padded_to_ceiling(input.width)};
  } else if (mode == same_upper || mode == same_lower) {
    pool.window = {down.padded_same(input.height, mode == same_upper),
                   across.padded_same(input.width, mode == same_upper)};
    pool.count_padding = true;  // ncnn leaves out only the padding that the layer spells out
  } else if (mode != valid) {
    fail("its padding mode {} is not supported", mode);
  }
  return layer.builder.add(pool, {layer.input()});
}

ValueId reduction(Layer& layer) {
  constexpr Index kMean = 3;
  Settings& s = layer.settings;
  std::vector<Index> axes = s.integers(3);
  for (Index& axis : axes) axis = graph_axis(layer, axis);
  std::ranges::sort(axes);
  s.integer(5);  // only says that the axes leave out the batch
  if (s.integer(0) != kMean || s.integer(1, 1) != 0 || s.real(2, 1) != 1 || axes != Shape{2, 3}) {
    fail("of reductions, only a mean over height and width is supported");
  }
  const ValueId mean = layer.builder.global_pool(Pool::average, layer.input());
  return s.integer(4) != 0 ? mean : layer.builder.flatten(mean);
}

ValueId lrn(Layer& layer) {
  Settings& s = layer.settings;
  return layer.builder.add(Lrn{s.integer(1, 5), s.real(2, 1), s.real(3, 0.75F), s.real(4, 1)}, {layer.input()});
}

ValueId softmax(Layer& layer) {
  const Index axis = layer.settings.integer(0);
  if (layer.settings.integer(1) == 0 && axis != 0) fail("it is too old for ncnn, which changed its axis since");
  return layer.builder.add(Softmax{graph_axis(layer, axis)}, {layer.input()});
}

ValueId batch_norm(Layer& layer) {
  const auto next = [&] { return layer.weights.raw(layer.settings.integer(0)); };
  const Constant scale = next();
  const Constant mean = next();
  const Constant variance = next();
  return layer.builder.batch_norm(layer.input(), {scale, next(), mean, variance, layer.settings.real(1)});
}

ValueId with_channel_weights(Layer& layer, Binary::Kind kind, ValueId x) {
  return layer.builder.per_channel(kind, x, layer.weights.raw(layer.settings.integer(0)));
}

// An operand of lower rank lines up with the outer axes, unless it is a vector that fits only the innermost.
ValueId broadcast(Layer& layer, Binary::Kind kind, ValueId x, ValueId y) {
  const auto raised = [&](ValueId value, const Shape& other) {
    Shape shape = layer.builder.shape(value);
    if (shape.size() >= other.size() || shape.size() < 2) return value;
    const bool innermost = shape.size() == 2 && shape[1] != other[1];
    shape.insert(innermost ? shape.begin() + 1 : shape.end(), other.size() - shape.size(), 1);
    return layer.builder.reshape(value, shape);
  };
  const ValueId first = raised(x, layer.builder.shape(y));
  return layer.builder.binary(kind, first, raised(y, layer.builder.shape(x)));
}

ValueId scale(Layer& layer) {
  if (layer.settings.integer(0) == kUnset) return broadcast(layer, Binary::multiply, layer.input(), layer.input(1));
  const ValueId scaled = with_channel_weights(layer, Binary::multiply, layer.input());
  return layer.settings.integer(1) != 0 ? with_channel_weights(layer, Binary::add, scaled) : scaled;
}

ValueId binary_op(Layer& layer) {
  static const std::map<Index, std::pair<Binary::Kind, bool>> operations = {
      {0, {Binary::add, false}},     {1, {Binary::subtract, false}}, {2, {Binary::multiply, false}},
      {3, {Binary::divide, false}},  {4, {Binary::max, false}},      {5, {Binary::min, false}},
      {7, {Binary::subtract, true}}, {8, {Binary::divide, true}}};
  Settings& s = layer.settings;
  if (!operations.contains(s.integer(0))) fail("its operation {} is not supported", s.integer(0));
  const auto [kind, reversed] = operations.at(s.integer(0));
  const float scalar = s.real(2);
  const ValueId other = s.integer(1) != 0 ? layer.builder.constant(Constant::filled({}, scalar)) : layer.input(1);
  return reversed ? broadcast(layer, kind, other, layer.input()) : broadcast(layer, kind, layer.input(), other);
}

ValueId eltwise(Layer& layer) {
  constexpr std::array kKinds = {Binary::multiply, Binary::add, Binary::max};
  const Index type = layer.settings.integer(0);
  if (type < 0 || type >= std::ssize(kKinds)) fail("its operation {} is not supported", type);
  const std::vector<float> factors = layer.settings.reals(1);
  const auto term = [&](std::size_t i) {
    const bool plain = kKinds[type] != Binary::add || i >= factors.size() || factors[i] == 1;
    return plain ? layer.input(i) : layer.builder.with_scalar(Binary::multiply, layer.input(i), factors[i]);
  };
  ValueId result = term(0);
  for (std::size_t i = 1; i < layer.inputs.size(); ++i)
    result = layer.builder.add(Binary{kKinds[type]}, {result, term(i)});
  return result;
}

ValueId relu(Layer& layer) {
  const float slope = layer.settings.real(0);
  return layer.builder.activate(layer.input(), slope == 0 ? Activation::relu() : Activation{Activation::leaky, slope});
}

// The converter darknet2ncnn adds this layer, with Darknet's own numbers for activations.
ValueId darknet_activation(Layer& layer) {
  static const std::map<Index, Activation> activations = {
      {0, {Activation::sigmoid}}, {1, Activation::relu()}, {2, {Activation::leaky, 0.01F}},
      {3, {Activation::none}},    {5, {Activation::tanh}}, {7, {Activation::leaky, 0.1F}}};
  const Index type = layer.settings.integer(0);
  if (!activations.contains(type)) fail("its activation type {} is not supported", type);
  return layer.builder.activate(layer.input(), activations.at(type));
}

ValueId dropout(Layer& layer) {
  const float factor = layer.settings.real(0, 1);
  return factor == 1 ? layer.input() : layer.builder.with_scalar(Binary::multiply, layer.input(), factor);
}

ValueId shuffle_channel(Layer& layer) {
  const Index groups = layer.settings.integer(0, 1);
  const Index channels = image_of(layer).channels;
  const bool reverse = layer.settings.integer(1) != 0 && groups > 0 && channels % groups == 0;
  return layer.builder.add(Shuffle{reverse ? channels / groups : groups}, {layer.input()});
}

ValueId interp(Layer& layer) {
  Settings& s = layer.settings;
  const ImageShape input = image_of(layer);
  if (s.integer(0) != 1 && s.integer(0) != 2) fail("its resize type {} is not supported", s.integer(0));
  const Resize::Kind kind = s.integer(0) == 1 ? Resize::nearest : Resize::linear;
  const bool corners = s.integer(6) != 0;
  const auto axis = [&](Index from, float factor, Index size, Index like) {
    if (layer.inputs.size() > 1) size = like;
    const Index to = size != 0 ? size : Resize::scaled_size(from, factor);
    if (kind == Resize::linear) return corners ? Resize::align_corners(from, to) : Resize::half_pixel(from, to);
    return Resize::Axis{to, size != 0 ? static_cast<double>(from) / static_cast<double>(to) : 1.0 / factor};
  };
  const ImageShape like = image_of(layer, layer.inputs.size() - 1);
  s.integer(5);  // only says that there is a second input
  return layer.builder.add(Resize{kind,
                                  {axis(input.height, s.real(1, 1), s.integer(3), like.height),
                                   axis(input.width, s.real(2, 1), s.integer(4), like.width)}},
                           {layer.input()});
}

ValueId permute(Layer& layer) {
  static const std::map<Index, std::vector<Shape>> orders = {
      {3, {{0, 1, 2}, {0, 2, 1}}},
      {4, {{0, 1, 2, 3}, {0, 1, 3, 2}, {0, 2, 1, 3}, {0, 2, 3, 1}, {0, 3, 1, 2}, {0, 3, 2, 1}}}};
  const Index type = layer.settings.integer(0);
  const auto of_rank = orders.find(std::ssize(layer.shape()));
  if (type == 0) return layer.input();
  if (of_rank == orders.end() || type < 0 || type >= std::ssize(of_rank->second)) {
    fail("its order {} is not supported for an input of {}", type, shape_text(layer.shape()));
  }
  return layer.builder.add(Transpose{of_rank->second[type]}, {layer.input()});
}

ValueId reshape(Layer& layer) {
  const Shape input = layer.shape();
  const Index rank = std::ssize(input);
  // 0 keeps the input's own channels, depth, height or width.
  const std::array<std::pair<int, Index>, 4> kept = {{{2, rank >= 4 ? input[1] : 1},
                                                      {11, rank == 5 ? input[2] : 1},
                                                      {1, rank >= 3 ? input[rank - 2] : 1},
                                                      {0, input.back()}}};
  Shape shape = {input[0]};
  for (const auto& [id, own] : kept) {
    const Index size = layer.settings.integer(id, kUnset);
    if (size != kUnset) shape.push_back(size == 0 ? own : size);
  }
  return layer.builder.reshape(layer.input(), shape);
}

ValueId padding(Layer& layer) {
  Settings& s = layer.settings;
  image_of(layer);
  const Pad pad{
      {0, s.integer(7), s.integer(0), s.integer(2)}, {0, s.integer(8), s.integer(1), s.integer(3)}, s.real(5)};
  return layer.builder.add(pad, {layer.input()});
}

ValueId crop(Layer& layer) {
  Settings& s = layer.settings;
  const Shape input = layer.shape();
  ValueId x = layer.input();
  const auto cut = [&](Index axis, Index begin, Index end) {
    if (begin != 0 || end < input[axis])
      x = layer.builder.add(Slice{axis, begin, std::min(end, input[axis]) - begin}, {x});
  };
  const std::vector<Index> starts = s.integers(9);
  const std::vector<Index> ends = s.integers(10);
  const std::vector<Index> axes = s.integers(11);
  if (ends.size() != starts.size() || (!axes.empty() && axes.size() != starts.size()))
    fail("its arrays differ in length");
  for (Index i = 0; i < std::ssize(starts); ++i) {
    const Index axis = graph_axis(layer, axes.empty() ? i : axes[i]);
    const Index begin = starts[i] == kUnset ? 0 : starts[i];
    const Index end = ends[i] == kUnset ? 0 : ends[i];
    cut(axis, begin < 0 ? begin + input[axis] : begin, end <= 0 ? end + input[axis] : end);
  }
  if (!starts.empty()) return x;

  // The older form: offsets, sizes and offsets from the end, for width, height and channels; or a second input's size.
  image_of(layer, layer.inputs.size() - 1);
  image_of(layer);
  for (int i = 0; i < 3; ++i) {
    const Index axis = 3 - i;
    const Index size = layer.inputs.size() > 1 ? layer.shape(1)[axis] : s.integer(3 + i);
    const Index last = input[axis] - s.integer(6 + i);
    cut(axis, s.integer(i), size > 0 ? std::min(s.integer(i) + size, last) : last);
  }
  return x;
}

std::vector<ValueId> slice(Layer& layer) {
  const Index axis = graph_axis(layer, layer.settings.integer(1));
  const std::vector<Index> sizes = layer.settings.integers(0);
  std::vector<ValueId> pieces;
  for (Index i = 0, begin = 0; i < std::ssize(sizes); ++i) {
    const Index size = sizes[i] == kUnset ? (layer.shape()[axis] - begin) / (std::ssize(sizes) - i) : sizes[i];
    pieces.push_back(layer.builder.add(Slice{axis, begin, size}, {layer.input()}));
    begin += size;
  }
  return pieces;
}

ValueId memory_data(Layer& layer) {
  const Shape shape = declared_shape(layer.settings);
  check_shape(shape);
  const Index count = element_count(shape);
  const Constant data = layer.settings.integer(21, 1) == 1 ? layer.weights.raw(count) : layer.weights.tagged(count);
  return layer.builder.constant(data.reshaped(shape.empty() ? Shape{1, 1} : shape));
}

using AddLayer = std::function<std::vector<ValueId>(Layer&)>;

AddLayer single(ValueId (*add)(Layer&)) {
  return [add](Layer& layer) { return std::vector{add(layer)}; };
}

// An activation whose settings 0 and 1 are its `a` and `b`, with these defaults.
AddLayer activation(Activation::Kind kind, float a = 0, float b = 0) {
  return [=](Layer& layer) {
    return std::vector{
        layer.builder.activate(layer.input(), {kind, layer.settings.real(0, a), layer.settings.real(1, b)})};
  };
}

const std::map<std::string, AddLayer>& layer_table() {
  static const std::map<std::string, AddLayer> table = {
      {"BatchNorm", single(batch_norm)},
      {"Bias", single([](Layer& l) { return with_channel_weights(l, Binary::add, l.input()); })},
      {"BinaryOp", single(binary_op)},
      {"Clip", activation(Activation::clamp, -FLT_MAX, FLT_MAX)},
      {"Concat",
       single([](Layer& l) { return l.builder.add(Concat{graph_axis(l, l.settings.integer(0))}, l.inputs); })},
      {"Convolution", single(convolution)},
      {"ConvolutionDepthWise", single(convolution)},
      {"Crop", single(crop)},
      {"DarknetActivation", single(darknet_activation)},
      {"Dropout", single(dropout)},
      {"Eltwise", single(eltwise)},
      {"Flatten", single([](Layer& l) { return l.builder.flatten(l.input()); })},
      {"HardSigmoid", activation(Activation::hard_sigmoid, 0.2F, 0.5F)},
      {"HardSwish", activation(Activation::hard_swish, 0.2F, 0.5F)},
      {"InnerProduct", single(inner_product)},
      {"Interp", single(interp)},
      {"LRN", single(lrn)},
      {"MemoryData", single(memory_data)},
      {"Noop", [](Layer& l) { return l.inputs; }},
      {"PReLU", single([](Layer& l) { return with_channel_weights(l, Binary::prelu, l.input()); })},
      {"Padding", single(padding)},
      {"Permute", single(permute)},
      {"Pooling", single(pooling)},
      {"ReLU", single(relu)},
      {"Reduction", single(reduction)},
      {"Reshape", single(reshape)},
      {"Scale", single(scale)},
      {"ShuffleChannel", single(shuffle_channel)},
      {"Sigmoid", activation(Activation::sigmoid)},
      {"Slice", slice},
      {"Softmax", single(softmax)},
      {"Split", [](Layer& l) { return std::vector(l.output_count, l.input()); }},
      {"Swish", activation(Activation::swish)},
      {"TanH", activation(Activation::tanh)},
  };
  return table;
}

}  // namespace

ValueId Layer::input(std::size_t index) const {
  if (index >= inputs.size()) fail("it has {} inputs, and needs more", inputs.size());
  return inputs[index];
}

Shape declared_shape(Settings& settings) {
  Shape shape;
  for (const int id : {2, 11, 1, 0}) {
    const Index size = settings.integer(id);
    if (size > 0 || (!shape.empty() && id != 11)) shape.push_back(std::max(size, Index{0}));
  }
  if (!shape.empty()) shape.insert(shape.begin(), 1);
  return shape;
}

LayerRole layer_role(const std::string& type) {
  if (type.ends_with("DetectionOutput") || type == "Proposal") return LayerRole::detection;
  if (type == "PriorBox") return LayerRole::anchors;
  return type == "Input" || layer_table().contains(type) ? LayerRole::supported : LayerRole::unsupported;
}

std::vector<ValueId> add_layer(const std::string& type, Layer& layer) { return layer_table().at(type)(layer); }

}  // namespace ridge::ncnn
