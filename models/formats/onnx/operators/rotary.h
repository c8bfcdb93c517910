#pragma once

#include "graphs/ir/builder.h"

namespace ridge::onnx_format {

// The cosines and the sines for a Rotary, from tables with one of each for a pair of features.
class RotaryAngles {
 public:
  // The tables are [batch, tokens, pairs], where a batch of 1 serves all items.
  RotaryAngles(Builder& builder, ValueId cosines, ValueId sines, bool interleaved);
  // From tables of [positions, pairs], at positions of [batch, tokens].
  static RotaryAngles at(Builder& builder, ValueId positions, ValueId cosines, ValueId sines, bool interleaved);

  // How many of a head's features turn.
  Index width() const { return builder_.shape(cosines_)[2]; }
  // x is [batch, heads, tokens, features], or [batch, tokens, heads * features].
  ValueId rotate(ValueId x, Index heads) const;

 private:
  Builder& builder_;
  Rotary op_;
  ValueId cosines_;
  ValueId sines_;
};

}  // namespace ridge::onnx_format
