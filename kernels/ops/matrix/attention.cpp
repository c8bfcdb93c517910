#include "kernels/ops/matrix/attention.h"

#include <fmt/format.h>

#include <cmath>

#include "kernels/ops/common/rules.h"
#include "kernels/ops/elementwise/terms.h"
#include "kernels/ops/matrix/matmul.h"
#include "kernels/ops/reduction/softmax.h"
#include "support/error.h"

namespace ridge {
namespace {

// As [batch, heads, tokens, features].
Shape shape_by_head(const Shape& shape, Index heads) {
  if (shape.size() == 4 && shape[1] == heads) return shape;
  if (shape.size() != 3 || heads < 1 || shape[2] % heads != 0)
    fail("{} does not divide into {} heads", shape_text(shape), heads);
  return {shape[0], heads, shape[1], shape[2] / heads};
}

// The same for a tensor of `own` heads, each of which is repeated to make `wanted`.
Term split_heads(Term x, Index own, Index wanted) {
  if (x.rank() == 3) x = transpose(reshape(x, {x.shape()[0], x.shape()[1], own, -1}), {0, 2, 1, 3});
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

Shape Attention::output_shape(Shapes inputs) const {
  check_input_count(inputs, 3, 4);
  const Shape query = shape_by_head(inputs[0], heads);
  const Shape key = shape_by_head(inputs[1], key_heads);
  const Shape value = shape_by_head(inputs[2], key_heads);
  const bool one_rank = inputs[1].size() == inputs[0].size() && inputs[2].size() == inputs[0].size();
  if (!one_rank || heads % key_heads != 0 || key != Shape{query[0], key_heads, value[2], query[3]} ||
      value[0] != query[0]) {
    fail("its inputs of {}, {} and {} do not match", shape_text(inputs[0]), shape_text(inputs[1]),
         shape_text(inputs[2]));
  }
  if (!std::isfinite(scale)) fail("its scale is {}", scale);
  const Shape scores = {query[0], heads, query[2], key[2]};
  check_shape(scores);
  if (inputs.size() == 4) broadcast_to_first(std::vector{scores, inputs[3]});
  return inputs[0].size() == 4 ? Shape{query[0], heads, query[2], value[3]}
                               : Shape{query[0], query[2], heads * value[3]};
}

std::string Attention::attributes() const {
  return fmt::format("heads={}/{} scale={}{}", heads, key_heads, scale, causal ? " causal" : "");
}

Index Attention::macs(Shapes inputs, const Shape& output) const {
  return (element_count(inputs[0]) + element_count(output)) * shape_by_head(inputs[1], key_heads)[2];
}

std::optional<Term> Attention::decompose(Terms inputs) const {
  // Here the scale can be folded into the weights that make the query.
  const Term query = split_heads(scale == 1 ? inputs[0] : inputs[0] * scale, heads, heads);
  Term scores = query.apply(MatMul(), transpose(split_heads(inputs[1], key_heads, heads), {0, 1, 3, 2}));
  if (inputs.size() == 4) scores = scores + inputs[3];
  if (causal) scores = scores + scores.constant(causal_mask(scores.shape()[2], scores.shape()[3]));
  const Term probabilities = scores.apply(Softmax{3});
  const Term mixed = probabilities.apply(MatMul(), split_heads(inputs[2], key_heads, heads));
  if (inputs[0].rank() == 4) return mixed;
  return reshape(transpose(mixed, {0, 2, 1, 3}), {mixed.shape()[0], mixed.shape()[2], -1});
}

}  // namespace ridge
