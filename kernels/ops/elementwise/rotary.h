#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// Rotary position embedding: x cos + turned(x) sin, where each pair of features (a, b) is turned into (-b, a). The
// inputs x, cos and sin have one rank, and the last two are broadcast along all but the last axis. If that axis is
// shorter than x's, the features after it pass through.
struct Rotary {
  static constexpr std::string_view kName = "rotary";
  static constexpr bool kComposite = true;
  bool interleaved = false;  // whether a pair is two neighbours, or else a feature from each half

  static Shape output_shape(Shapes inputs);
  std::string attributes() const;
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
