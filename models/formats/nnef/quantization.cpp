#include "models/formats/nnef/quantization.h"

#include <algorithm>
#include <cmath>

#include "models/formats/nnef/library.h"
#include "support/error.h"

namespace ridge::nnef {
namespace {

// The two arguments of an entry (minimum and maximum, or zero point and scale), with as many values in each.
struct Channels {
  std::array<std::vector<float>, 2> values;
  Index axis = 0;
};

Channels read_channels(const Call& call, const std::array<std::string_view, 2>& names) {
  Channels channels;
  std::size_t count = 1;
  for (const int i : {0, 1}) {
    const Tensor block = within(names[i], [&] { return call.term(names[i]).block(); });
    call.network.budget.spend(std::ssize(block.values));
    channels.values[i] = block.values;
    if (block.values.size() == 1) continue;
    const Index axis = std::ranges::find(block.shape, std::ssize(block.values)) - block.shape.begin();
    if (axis == std::ssize(block.shape) || (count > 1 && (count != block.values.size() || axis != channels.axis))) {
      fail("its '{}' and '{}' do not vary along one axis", names[0], names[1]);
    }
    channels.axis = axis;
    count = block.values.size();
  }
  for (std::vector<float>& values : channels.values) values.resize(count, float{values[0]});
  return channels;
}

// The operation's signature, less the tensor, and with arrays left as they are.
Fragment signature_of(const std::string& name) {
  if (name != "linear_quantize" && name != "min_max_linear_quantize" && name != "zero_point_linear_quantize") {
    fail("'{}' is not supported", name);
  }
  Fragment signature{name, find_standard(name)->parameters};
  signature.parameters.erase(signature.parameters.begin());
  for (Parameter& parameter : signature.parameters) parameter.type.clear();
  return signature;
}

}  // namespace

LinearQuantizer::LinearQuantizer(const Expression& entry, Interpreter& interpreter) {
  const Call call = interpreter.arguments(signature_of(entry.text), entry, {});
  const Index bits = call.integer("bits");
  if (bits < 1 || bits > 32) fail("{} bits are not supported", bits);
  highest_ = (Index{1} << bits) - 1;
  if (call.arguments.contains("signed") && call.logical("signed")) {
    highest_ /= 2;
    lowest_ = call.logical("symmetric") ? -highest_ : -highest_ - 1;
  }
  const bool by_range = call.arguments.contains("min");
  const Channels channels =
      by_range ? read_channels(call, {"min", "max"}) : read_channels(call, {"zero_point", "scale"});
  axis_ = channels.axis;
  for (std::size_t i = 0; i < channels.values[0].size(); ++i) {
    const double first = channels.values[0][i];
    const double second = channels.values[1][i];
    const double scale =
        by_range ? (second - first) / static_cast<double>(std::max(highest_ - lowest_, Index{1})) : second;
    if (!std::isfinite(static_cast<float>(scale)) || scale <= 0) fail("its scale is {}", scale);
    const double zero = by_range ? static_cast<double>(lowest_) - first / scale : first;
    if (!(std::abs(zero) <= 0x1p52)) fail("its zero point is {}", zero);
    scales_.push_back(scale);
    zeros_.push_back(zero);
  }
}

Index LinearQuantizer::axis_in(const Shape& shape) const {
  const Index count = std::ssize(scales_);
  if (count == 1 || (axis_ < std::ssize(shape) && shape[axis_] == count)) return axis_;
  // Converters give a plain vector of scales to a bias of [1, channels].
  if (shape != Shape{1, count}) fail("its {} scales do not fit its shape of {}", count, shape_text(shape));
  return 1;
}

Constant LinearQuantizer::decode(const Constant& stored) const {
  const Index run = scales_.size() == 1 ? stored.size() : dense_strides(stored.shape())[axis_in(stored.shape())];
  return Constant(stored.shape(),
                  [stored, run, scales = scales_, zeros = zeros_](Index first, std::span<float> values) {
                    stored.read(first, values);
                    for (float& value : values) {
                      const Index channel = first++ / run % std::ssize(scales);
                      value = static_cast<float>((value - zeros[channel]) * scales[channel]);
                    }
                  });
}

ValueId LinearQuantizer::apply(Network& network, ValueId value) const {
  Builder& builder = network.builder;
  const Index axis = axis_in(builder.shape(value));
  Quantization quantization{.lowest = lowest_, .highest = highest_};
  for (std::size_t i = 0; i < scales_.size(); ++i) {
    quantization.scales.push_back(static_cast<float>(scales_[i]));
    quantization.zero_points.push_back(std::llround(zeros_[i]));
  }
  if (network.origin(value) != Network::Origin::inputs) {
    network.scales[value] = {quantization, axis};
    if (scales_.size() == 1) builder.graph().values[value].quantization = quantization;
    return value;
  }
  if (scales_.size() > 1) fail("only a constant may have a scale for each channel");
  if (zeros_[0] == std::round(zeros_[0])) return quantize(builder, value, quantization);
  const auto real = [&](Index stored) {
    return static_cast<float>((static_cast<double>(stored) - zeros_[0]) * scales_[0]);
  };
  value = builder.activate(value, {Activation::clamp, real(lowest_), real(highest_)});
  builder.graph().values[value].quantization = quantization;
  return value;
}

}  // namespace ridge::nnef
