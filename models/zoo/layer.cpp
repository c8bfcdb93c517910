#include "models/zoo/layer.h"

#include "graphs/ir/decompositions.h"
#include "support/error.h"

namespace ridge {

Layer Layer::then(const std::string& name, const std::function<ValueId(Builder&, ValueId)>& make) const {
  builder_->start_layer(name);
  const ValueId made = within(fmt::format("layer '{}'", name), [&] { return make(*builder_, value_); });
  builder_->name_tensor(name, made);
  return {*builder_, made, name};
}

Layer Layer::then(const std::string& name, const Op& op) const {
  return then(name, [&](Builder& builder, ValueId x) { return builder.add(op, {x}); });
}

Layer Layer::conv(const std::string& name, Index channels, Index kernel, const ConvSettings& settings) const {
  return conv(name, channels, Size{kernel, kernel}, settings);
}

Layer Layer::conv(const std::string& name, Index channels, Size kernel, const ConvSettings& settings) const {
  const auto slide = [&](Index taps) {
    const Index pad = settings.pad.value_or(taps / 2);
    return Slide{taps, settings.stride, 1, pad, pad};
  };
  const Conv op{channels, {slide(kernel[0]), slide(kernel[1])}, settings.groups};
  Parameters parameters;
  if (settings.bias) parameters.bias = Constant(Shape{channels});
  return then(name, [&](Builder& builder, ValueId x) { return builder.add(op, {x}, parameters); });
}

Layer Layer::depthwise(const std::string& name, Index kernel, Index stride) const {
  return conv(name, channels(), kernel, {.stride = stride, .groups = channels()});
}

Layer Layer::separable(const std::string& name, Index channels, Index kernel, Index stride) const {
  const Index depth = this->channels();
  return conv(name + "/dw", depth, kernel, {.stride = stride, .groups = depth, .bias = false}).conv(name, channels, 1);
}

Layer Layer::deconv(const std::string& name, Index channels, Index kernel, const ConvSettings& settings) const {
  const Window window = square_window(kernel, settings.stride, settings.pad.value_or(0));
  return then(name, Deconv{channels, window, settings.groups});
}

Layer Layer::linear(const std::string& name, Index outputs) const {
  return then(name, [&](Builder& builder, ValueId x) {
    return builder.add(Gemm{outputs}, {x}, {.bias = Constant(Shape{outputs})});
  });
}

Layer Layer::dense(const std::string& name, Index outputs) const {
  return then(name, &Builder::flatten).linear(name, outputs);
}

Layer Layer::max_pool(const std::string& name, Index kernel, Index stride, Index pad) const {
  const Slide slide{kernel, stride, 1, pad, pad};
  return then(name, Pool{Pool::max, {slide.padded_to_ceiling(size()[0]), slide.padded_to_ceiling(size()[1])}});
}

Layer Layer::same_pool(const std::string& name, Pool::Kind kind, const Slide& slide) const {
  return then(name, Pool{kind, {slide.padded_same(size()[0]), slide.padded_same(size()[1])}});
}

Layer Layer::same_max_pool(const std::string& name, Index kernel, Index stride) const {
  return same_pool(name, Pool::max, {kernel, stride});
}

Layer Layer::average_pool(const std::string& name, Index kernel, Index stride) const {
  return same_pool(name, Pool::average, {kernel, stride});
}

Layer Layer::global_average(const std::string& name) const {
  return then(name, [](Builder& builder, ValueId x) { return builder.flatten(builder.global_pool(Pool::average, x)); });
}

Layer Layer::activate(const Activation& activation) const { return then(name_ + "_activation", activation); }

Layer Layer::batch_norm(const std::string& name) const {
  const Constant each(Shape{channels()});
  return then(name, [&](Builder& builder, ValueId x) { return builder.batch_norm(x, {each, each, each, each, 0}); });
}

Layer Layer::layer_norm(const std::string& name, float epsilon) const {
  Shape each(shape().size(), 1);
  each.back() = features();
  return then(name, [&](Builder& builder, ValueId x) {
    const ValueId scale = builder.constant(Constant(each));
    return ridge::layer_norm(builder, x, -1, epsilon, scale, builder.constant(Constant(each)));
  });
}

Layer Layer::crop(const std::string& name, Index offset, const Layer& model) const {
  return then(name, [&](Builder& builder, ValueId x) {
    for (const int axis : {0, 1}) x = slice(builder, x, 2 + axis, offset, offset + model.size()[axis]);
    return x;
  });
}

Layer Layer::plus(const std::string& name, const Layer& other) const {
  return then(name, [&](Builder& builder, ValueId x) { return builder.add(Binary{Binary::add}, {x, other.value_}); });
}

Layer Layer::concat(const std::string& name, const std::vector<Layer>& pieces) {
  std::vector<ValueId> values(pieces.size());
  std::ranges::transform(pieces, values.begin(), &Layer::value);
  return pieces[0].then(name, [&](Builder& builder, ValueId) { return builder.add(Concat{}, values); });
}

}  // namespace ridge
