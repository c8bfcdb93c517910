#pragma once

#include <vector>

#include "graphs/ir/graph.h"

namespace ridge {

inline constexpr double kUniformPower = 1.0 / 3;  // the mean square of seeded values

// A rough model of a tensor's values as normal ones.
struct Moments {
  double mean = 0;
  double steady = 0;               // the variance between channels
  double varying = kUniformPower;  // the variance between the pixels of a channel

  double power() const { return mean * mean + steady + varying; }
};

// Carries moments from layer to layer without running any. A value that has not been set is taken for a seeded input.
class MomentTracker {
 public:
  explicit MomentTracker(const Graph& graph);

  const Moments& operator[](ValueId value) const { return estimates_[value].moments; }
  void set(ValueId value, const Moments& moments) { estimates_[value].moments = moments; }
  // Sets the output of a node without weights.
  void follow(const Node& node);

 private:
  // Values that come from one tensor are not independent, as in x sigmoid(x) or in x plus its average.
  struct Estimate {
    Moments moments;
    ValueId origin = 0;           // of which this is a function, element by element
    std::vector<double> samples;  // of that function; none where this is its own origin
    ValueId unpooled = 0;         // whose channels this has, through any pooling
  };

  std::vector<double> samples(ValueId value) const;
  bool follow_elementwise(const Node& node);
  Moments combine(const Node& node) const;

  const Graph& graph_;
  std::vector<Estimate> estimates_;
};

}  // namespace ridge
