#pragma once

#include "kernels/ops/common/operator.h"

namespace ridge {

// softmax(scale q k' + mask) v for each head. The inputs q, k and v are all [batch, heads, tokens, features], or all
// [batch, tokens, heads * features], and the output is like them. Neighbouring heads may share their keys and values. A
// fourth input is the mask, which is broadcast to [batch, heads, queries, keys] and has that rank.
struct Attention {
  static constexpr std::string_view kName = "attention";
  static constexpr bool kComposite = true;
  Index heads = 1;
  Index key_heads = 1;
  float scale = 1;
  bool causal = false;  // whether query i sees only the keys up to i

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  Index macs(Shapes inputs, const Shape& output) const;
  std::optional<Term> decompose(Terms inputs) const;
};

}  // namespace ridge
