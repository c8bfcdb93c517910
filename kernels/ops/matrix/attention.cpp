#include "kernels/ops/matrix/attention.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/compare.h"
#include "kernels/ops/elementwise/terms.h"
#include "kernels/ops/elementwise/where.h"
#include "kernels/ops/matrix/matmul.h"
#include "kernels/ops/reduction/softmax.h"
#include "support/error.h"

namespace ridge {
namespace {

HeadView dense_view(const Shape& shape, bool tokens_first) {
  const Shape order = tokens_first ? Shape{0, 2, 1, 3} : natural_order(4);
  return {shape, in_order(dense_strides(in_order(shape, order)), order)};
}

// The tensor that a view of x stands for.
Term viewed(const Term& x, const HeadView& view) {
  const Shape& shape = view.shape;
  Index run = std::gcd(std::gcd(shape[3], view.offset), element_count(x.shape()));
  for (Index axis = 0; axis < 3; ++axis) run = std::gcd(run, view.strides[axis]);
  Shape runs;
  for (Index row = 0; row < element_count(shape) / shape[3]; ++row) {
    const Index first = view.at(row / shape[2] / shape[1], row / shape[2] % shape[1], row % shape[2]);
    for (Index feature = 0; feature < shape[3]; feature += run) runs.push_back((first + feature) / run);
  }
  return reshape(gather(reshape(x, {-1, run}), 0, runs), shape);
}

// Each head is repeated, to make `wanted` of them.
Term repeat_heads(const Term& x, Index wanted) {
  const Index own = x.shape()[1];
  if (own == wanted) return x;
  Shape sources(wanted);
  for (Index head = 0; head < wanted; ++head) sources[head] = head / (wanted / own);
  return gather(x, 1, sources);
}

Constant causal_mask(Index queries, Index keys) {
  return Constant({1, 1, queries, keys}, [keys](Index first, std::span<float> values) {
    for (float& value : values) {
      value = first % keys <= first / keys ? 0 : -Activation::kUnbounded;
      ++first;
    }
  });
}

}  // namespace

HeadView Attention::input_view(Shapes inputs, std::size_t input) const {
  if (!views.empty()) return views[input];
  const Shape& shape = inputs[input];
  const Index count = input == 0 ? heads : key_heads;
  if (shape.size() == 4 && shape[1] == count) return dense_view(shape, false);
  if (shape.size() != 3 || count < 1 || shape[2] % count != 0) {
    fail("{} does not divide into {} heads", shape_text(shape), count);
  }
  return dense_view({shape[0], count, shape[1], shape[2] / count}, true);
}

HeadView Attention::output_view(Shapes inputs) const {
  Shape shape = input_view(inputs, 0).shape;
  shape[3] = input_view(inputs, 2).shape[3];
  return dense_view(shape, views.empty() ? inputs[0].size() == 3 : puts_tokens_first);
}

Shape Attention::output_shape(Shapes inputs) const {
  check_input_count(inputs, 3, 4);
  const Shape query = input_view(inputs, 0).shape;
  const Shape key = input_view(inputs, 1).shape;
  const Shape value = input_view(inputs, 2).shape;
  const bool one_rank =
      !views.empty() || (inputs[1].size() == inputs[0].size() && inputs[2].size() == inputs[0].size());
  if (!one_rank || heads % key_heads != 0 || key != Shape{query[0], key_heads, value[2], query[3]} ||
      value[0] != query[0]) {
    fail("its inputs of {}, {} and {} do not match", shape_text(inputs[0]), shape_text(inputs[1]),
         shape_text(inputs[2]));
  }
  if (!std::isfinite(scale)) fail("its scale is {}", scale);
  const Shape scores = {query[0], heads, query[2], key[2]};
  if (inputs.size() == 4) broadcast_to_first(std::vector{scores, inputs[3]});
  if (views.empty() && inputs[0].size() == 3) return {query[0], query[2], heads * value[3]};
  return puts_tokens_first ? Shape{query[0], query[2], heads, value[3]} : Shape{query[0], heads, query[2], value[3]};
}

std::string Attention::attributes() const {
  std::string text = fmt::format("heads={}/{} scale={}{}{}", heads, key_heads, scale, causal ? " causal" : "",
                                 zeroes_masked_rows ? " guarded" : "");
  for (const HeadView& view : views) text += fmt::format(" @{}/{}", view.offset, fmt::join(view.strides, ","));
  return text + (puts_tokens_first ? " tokens first" : "");
}

Index Attention::macs(Shapes inputs, const Shape& output) const {
  return (element_count(input_view(inputs, 0).shape) + element_count(output)) * input_view(inputs, 1).shape[2];
}

std::optional<Term> Attention::decompose(Terms inputs) const {
  const auto by_head = [&](Term x, std::size_t input) {
    if (!views.empty()) {
      x = viewed(x, views[input]);
    } else if (x.rank() == 3) {
      x = transpose(reshape(x, {x.shape()[0], x.shape()[1], input == 0 ? heads : key_heads, -1}), {0, 2, 1, 3});
    }
    return repeat_heads(x, heads);
  };
  // Here the scale can be folded into the weights that make the query.
  const Term query = by_head(scale == 1 ? inputs[0] : inputs[0] * scale, 0);
  Term scores = query.apply(MatMul(), transpose(by_head(inputs[1], 1), {0, 1, 3, 2}));
  if (inputs.size() == 4) scores = scores + inputs[3];
  if (causal) scores = scores + scores.constant(causal_mask(scores.shape()[2], scores.shape()[3]));
  Term shares = scores.apply(Softmax{3});
  if (zeroes_masked_rows && inputs.size() == 4) {
    const Term is_number = shares.apply(Compare{Compare::equal}, shares);
    shares = is_number.apply(Where(), std::vector{shares, with_rank(shares.number(0), 4)});
  }
  const Term mixed = shares.apply(MatMul(), by_head(inputs[2], 2));
  const bool joins_heads = views.empty() && inputs[0].rank() == 3;
  if (!joins_heads && !puts_tokens_first) return mixed;
  const Term by_token = transpose(mixed, {0, 2, 1, 3});
  return joins_heads ? reshape(by_token, {mixed.shape()[0], mixed.shape()[2], -1}) : by_token;
}

}  // namespace ridge
