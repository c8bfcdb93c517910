#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graphs/builder.h"

namespace ridge {

struct ConvSettings {
  Index stride = 1;
  std::optional<Index> pad;  // half the kernel, unless given
  Index groups = 1;
};

// A layer's output while a network is being written. Each call adds the next layer, so networks read top to bottom.
class Layer {
 public:
  Layer(Builder& builder, ValueId value, std::string name = "")
      : builder_(&builder), value_(value), name_(std::move(name)) {}

  ValueId value() const { return value_; }
  Index channels() const { return builder_->shape(value_)[1]; }

  Layer conv(const std::string& name, Index channels, Index kernel, const ConvSettings& settings = {}) const;
  Layer depthwise(const std::string& name, Index kernel, Index stride) const;
  Layer dense(const std::string& name, Index outputs) const;
  // Rounds its size up, as Caffe and ncnn do.
  Layer max_pool(const std::string& name, Index kernel, Index stride, Index pad = 0) const;
  // Pads to the size that a padded convolution of this stride gives, so that the two can be joined.
  Layer average_pool(const std::string& name, Index kernel, Index stride) const;
  Layer global_average(const std::string& name) const;
  Layer relu() const;
  Layer lrn(const std::string& name) const;
  Layer shuffle(const std::string& name, Index groups) const;
  Layer softmax(const std::string& name) const;
  Layer plus(const std::string& name, const Layer& other) const;
  static Layer concat(const std::string& name, const std::vector<Layer>& pieces);

 private:
  template <class Make>
  Layer next(const std::string& name, const Make& make) const;

  Builder* builder_;
  ValueId value_;
  std::string name_;
};

}  // namespace ridge
