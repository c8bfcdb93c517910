#pragma once

#include <vector>

#include "kernels/ops/common/operator.h"

namespace ridge {

// Where the elements of [batch, heads, tokens, features] lie in a tensor. A token's features are adjacent.
struct HeadView {
  Shape shape;
  Shape strides;
  Index offset = 0;

  // The position of a token's first feature.
  Index at(Index item, Index head, Index token = 0) const {
    return offset + item * strides[0] + head * strides[1] + token * strides[2];
  }
};

// softmax(scale q k' + mask) v for each head. The inputs q, k and v are all [batch, heads, tokens, features], or all
// [batch, tokens, heads * features], and the output is like them. Neighbouring heads may share their keys and values. A
// fourth input is the mask, which is broadcast to [batch, heads, queries, keys] and has that rank.
struct Attention {
  static constexpr std::string_view kName = "attention";
  static constexpr bool kComposite = true;
  Index heads = 1;
  Index key_heads = 1;
  float scale = 1;
  bool causal = false;              // whether query i sees only the keys up to i
  bool zeroes_masked_rows = false;  // whether a query whose scores are all minus infinity gives zeros, or else NaN
  // Only plans have these two. With a view for each of q, k and v, those may have any shape, and the output has four
  // axes. They are [batch, tokens, heads, features] if it `puts_tokens_first`.
  std::vector<HeadView> views;
  bool puts_tokens_first = false;

  Shape output_shape(Shapes inputs) const;
  std::string attributes() const;
  Index macs(Shapes inputs, const Shape& output) const;
  std::optional<Term> decompose(Terms inputs) const;

  // Kernels need only these, which cover all the forms. `input` is 0, 1 or 2.
  HeadView input_view(Shapes inputs, std::size_t input) const;
  HeadView output_view(Shapes inputs) const;
};

}  // namespace ridge
