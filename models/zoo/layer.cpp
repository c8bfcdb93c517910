#include "models/zoo/layer.h"

#include "support/error.h"

namespace ridge {

template <class Make>
Layer Layer::next(const std::string& name, const Make& make) const {
  builder_->start_layer(name);
  const ValueId made = within(fmt::format("layer '{}'", name), make);
  builder_->name_tensor(name, made);
  return {*builder_, made, name};
}

Layer Layer::conv(const std::string& name, Index channels, Index kernel, const ConvSettings& settings) const {
  const Conv op{channels, square_window(kernel, settings.stride, settings.pad.value_or(kernel / 2)), settings.groups};
  return next(name, [&] { return builder_->add(op, {value_}, {.bias = Constant(Shape{channels})}); });
}

Layer Layer::depthwise(const std::string& name, Index kernel, Index stride) const {
  return conv(name, channels(), kernel, {.stride = stride, .groups = channels()});
}

Layer Layer::dense(const std::string& name, Index outputs) const {
  return next(name, [&] {
    return builder_->add(Gemm{outputs}, {builder_->flatten(value_)}, {.bias = Constant(Shape{outputs})});
  });
}

Layer Layer::max_pool(const std::string& name, Index kernel, Index stride, Index pad) const {
  const ImageShape input(builder_->shape(value_));
  const Slide slide{kernel, stride, 1, pad, pad};
  const Pool op{Pool::max, {slide.padded_to_ceiling(input.height), slide.padded_to_ceiling(input.width)}};
  return next(name, [&] { return builder_->add(op, {value_}); });
}

Layer Layer::average_pool(const std::string& name, Index kernel, Index stride) const {
  const ImageShape input(builder_->shape(value_));
  const Slide slide{kernel, stride};
  const Pool op{Pool::average, {slide.padded_same(input.height), slide.padded_same(input.width)}};
  return next(name, [&] { return builder_->add(op, {value_}); });
}

Layer Layer::global_average(const std::string& name) const {
  return next(name, [&] { return builder_->flatten(builder_->global_pool(Pool::average, value_)); });
}

Layer Layer::relu() const {
  return next(name_ + "_relu", [&] { return builder_->activate(value_, Activation::relu()); });
}

Layer Layer::lrn(const std::string& name) const {
  return next(name, [&] { return builder_->add(Lrn{}, {value_}); });
}

Layer Layer::shuffle(const std::string& name, Index groups) const {
  return next(name, [&] { return builder_->add(Shuffle{groups}, {value_}); });
}

Layer Layer::softmax(const std::string& name) const {
  return next(name, [&] { return builder_->add(Softmax{}, {value_}); });
}

Layer Layer::plus(const std::string& name, const Layer& other) const {
  return next(name, [&] { return builder_->add(Binary{Binary::add}, {value_, other.value_}); });
}

Layer Layer::concat(const std::string& name, const std::vector<Layer>& pieces) {
  std::vector<ValueId> values(pieces.size());
  std::ranges::transform(pieces, values.begin(), &Layer::value);
  return pieces[0].next(name, [&] { return pieces[0].builder_->add(Concat{}, values); });
}

}  // namespace ridge
