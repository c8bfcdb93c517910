#pragma once

#include <vector>

#include "graphs/ir/graph.h"

namespace ridge {

inline constexpr double kUniformMeanSquare = 1.0 / 3;  // the mean square of seeded values

// The mean and the variance of a tensor's values, which are modelled as normally distributed.
struct Moments {
  double mean = 0;
  double between_channels = 0;                 // the variance between channels
  double within_channel = kUniformMeanSquare;  // the variance between the pixels of a channel

  double mean_square() const { return mean * mean + between_channels + within_channel; }
};

// Propagates these statistics from layer to layer without running the network, so that synthetic weights can be scaled
// to suit. A value that has not been set is taken for a seeded input of real numbers.
class MomentTracker {
 public:
  explicit MomentTracker(const Graph& graph);

  const Moments& operator[](ValueId value) const { return estimates_[value].moments; }
  void set(ValueId value, const Moments& moments) { estimates_[value].moments = moments; }
  // Estimates the first output of a node that has no weights. Without a rule for its operator, that is like its input.
  void follow(const Node& node);

 private:
  // Values that come from one tensor are not independent, as in x sigmoid(x) or in x plus its average.
  struct Estimate {
    Moments moments;
    ValueId origin = 0;           // the tensor of which this is an element-wise function
    std::vector<double> samples;  // that function on a grid; empty where this is its own origin
    ValueId unpooled = 0;         // the tensor that this is a pooling of, or else itself
  };

  std::vector<double> samples(ValueId value) const;
  bool is_scalar(ValueId value) const;
  bool follow_elementwise(const Node& node);
  Moments combine(const Node& node) const;

  const Graph& graph_;
  std::vector<Estimate> estimates_;
};

}  // namespace ridge
