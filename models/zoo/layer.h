#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graphs/ir/builder.h"

namespace ridge {

struct ConvSettings {
  Index stride = 1;
  std::optional<Index> pad;  // unless given, half the kernel for a convolution, and none for a transposed one
  Index groups = 1;
  bool bias = true;
};

// A layer's output while a network is being written. Each call adds the next layer, so networks read top to bottom.
class Layer {
 public:
  using Size = std::array<Index, 2>;  // height and width

  Layer(Builder& builder, ValueId value, std::string name = "")
      : builder_(&builder), value_(value), name_(std::move(name)) {}

  ValueId value() const { return value_; }
  const std::string& name() const { return name_; }
  Shape shape() const { return builder_->shape(value_); }
  Index channels() const { return shape()[1]; }
  Index features() const { return shape().back(); }
  Size size() const { return {shape()[2], shape()[3]}; }
  Layer named(const std::string& name) const { return {*builder_, value_, name}; }

  // Any layer: `make` is given this one's value. Its errors are reported against `name`.
  Layer then(const std::string& name, const std::function<ValueId(Builder&, ValueId)>& make) const;
  Layer then(const std::string& name, const Op& op) const;

  Layer conv(const std::string& name, Index channels, Index kernel, const ConvSettings& settings = {}) const;
  Layer conv(const std::string& name, Index channels, Size kernel, const ConvSettings& settings = {}) const;
  Layer depthwise(const std::string& name, Index kernel, Index stride) const;
  // A depthwise and a pointwise convolution, with no bias or activation between them.
  Layer separable(const std::string& name, Index channels, Index kernel, Index stride = 1) const;
  // It has no bias.
  Layer deconv(const std::string& name, Index channels, Index kernel, const ConvSettings& settings) const;
  // `linear` works along the last axis, and `dense` on all of an item.
  Layer linear(const std::string& name, Index outputs) const;
  Layer dense(const std::string& name, Index outputs) const;

  // Rounds its size up, as Caffe and ncnn do.
  Layer max_pool(const std::string& name, Index kernel, Index stride, Index pad = 0) const;
  // These two pad to the size that a padded convolution of this stride gives, so that the results can be joined.
  Layer same_max_pool(const std::string& name, Index kernel, Index stride) const;
  Layer average_pool(const std::string& name, Index kernel, Index stride) const;
  Layer global_average(const std::string& name) const;

  Layer activate(const Activation& activation) const;
  Layer relu() const { return then(name_ + "_relu", Activation::relu()); }
  Layer gelu(const std::string& name) const { return then(name, Unary{Unary::gelu}); }
  Layer batch_norm(const std::string& name) const;
  Layer layer_norm(const std::string& name, float epsilon) const;  // along the last axis
  Layer lrn(const std::string& name) const { return then(name, Lrn{}); }
  Layer shuffle(const std::string& name, Index groups) const { return then(name, Shuffle{groups}); }
  Layer softmax(const std::string& name) const { return then(name, Softmax{}); }

  // To the height and width of `model`, from `offset` on.
  Layer crop(const std::string& name, Index offset, const Layer& model) const;
  Layer plus(const std::string& name, const Layer& other) const;
  static Layer concat(const std::string& name, const std::vector<Layer>& pieces);

 private:
  Layer same_pool(const std::string& name, Pool::Kind kind, const Slide& slide) const;

  Builder* builder_;
  ValueId value_;
  std::string name_;
};

using Inputs = std::vector<Layer>;
// Each takes the name of its layer.
using Outputs = std::vector<Layer>;

}  // namespace ridge
