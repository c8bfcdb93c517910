// ONNX's Gemm and MatMul, and the operators that are built on them.
#include <algorithm>
#include <cctype>
#include <cmath>

#include "models/formats/common/einsum.h"
#include "models/formats/onnx/node.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::onnx_format {
namespace {

// The GEMMs take only real numbers, so integers are multiplied term by term, which is exact, and summed afterwards.
ValueId integer_terms(Builder& builder, ValueId x, ValueId y) {
  constexpr Index kMaxTerms = Index{1} << 26;
  const ValueId terms = builder.binary(Binary::multiply, x, y);
  if (element_count(builder.shape(terms)) > kMaxTerms)
    fail("on integers it has a limit of {} multiplications", kMaxTerms);
  return terms;
}

ValueId integer_matmul(Builder& builder, ValueId x, ValueId y) {
  Shape left = builder.shape(x);
  Shape right = builder.shape(y);
  const Index inner = right.size() == 1 ? -1 : -2;
  if (left.empty() || right.empty() || left.back() != right.end()[inner]) {
    fail("its inputs of {} and {} cannot be multiplied", shape_text(left), shape_text(right));
  }
  if (left.size() > 1 && right.size() > 1) right.insert(right.end() - 2, 1);
  if (right.size() > 1) left.push_back(1);
  x = builder.reshape(x, left);
  return reduce(builder, Reduce::sum, integer_terms(builder, x, builder.reshape(y, right)), {inner}, false);
}

// x times the node's second input.
ValueId multiply(const NodeReader& node, ValueId x, bool transposed) {
  Builder& builder = node.builder;
  const auto oriented = [&](ValueId y) { return transposed ? transpose(builder, y, {1, 0}) : y; };
  if (is_integral(builder.type(x))) return integer_matmul(builder, x, oriented(node.input(1)));
  const std::optional<Constant> matrix = node.rank(1) == 2 ? node.if_constant(1) : std::nullopt;
  if (!matrix) return matmul(builder, x, oriented(node.f32_input(1)));
  const Constant weights = transposed ? *matrix : matrix->transposed();
  return builder.add(Gemm{weights.shape()[0]}, {x},
                     {.weights = weights, .quantization = weight_quantization(node.symbol(1), transposed ? 0 : 1)});
}

// Later passes fold alpha and a constant C into the weights and the bias.
ValueId gemm(const NodeReader& node) {
  Builder& builder = node.builder;
  const auto times = [&](ValueId x, float factor) {
    if (is_integral(builder.type(x)) && factor != std::floor(factor))
      fail("its factor of {} is not supported on integers", factor);
    return factor == 1 ? x : builder.with_scalar(Binary::multiply, x, factor);
  };
  // Since operator set 29, the first input has any number of axes. Early files count on its being flattened.
  ValueId x = node.reading.opset < 29 ? builder.flatten(node.input()) : node.input();
  if (node.flag("transA") && builder.shape(x).size() > 1) x = transpose_matrices(builder, x);
  const ValueId product = times(multiply(node, x, node.flag("transB")), node.real("alpha", 1));
  const float beta = node.real("beta", 1);
  return node.has_input(2) ? builder.binary(Binary::add, product, times(node.input(2), beta)) : product;
}

// Moves the values along an axis, and fills in with zeros.
ValueId shifted_along(Builder& builder, ValueId x, Index axis, Index distance) {
  const Shape shape = builder.shape(x);
  if (std::abs(distance) >= shape[axis]) return builder.with_scalar(Binary::multiply, x, 0);
  Shape before(shape.size());
  Shape after(shape.size());
  before[axis] = distance;
  after[axis] = -distance;
  return pad(builder, x, before, after);
}

// Each addition doubles the number of terms in every sum.
ValueId integer_scan(Builder& builder, ValueId x, Index axis, Index direction, bool exclusive) {
  if (exclusive) x = shifted_along(builder, x, axis, direction);
  for (Index terms = 1; terms < builder.shape(x)[axis]; terms *= 2) {
    x = builder.binary(Binary::add, x, shifted_along(builder, x, axis, terms * direction));
  }
  return x;
}

// Of real numbers, it is a GEMM with a triangular matrix of ones.
ValueId cumulative_sum(const NodeReader& node) {
  const Index axis = normal_axis(Literal{{}, {node.scalar(1)}}.integers()[0], node.rank());
  const Index size = node.shape()[axis];
  const Index direction = node.flag("reverse") ? -1 : 1;
  const bool exclusive = node.flag("exclusive");
  if (is_integral(node.symbol().type)) return integer_scan(node.builder, node.input(), axis, direction, exclusive);
  const Index least = exclusive ? 1 : 0;
  const Constant triangle({size, size}, [=](Index first, std::span<float> values) {
    for (float& value : values) {
      value = (first / size - first % size) * direction >= least ? 1 : 0;
      ++first;
    }
  });
  Shape order = counting(0, node.rank());
  std::swap(order[axis], order.back());
  const ValueId lines = transpose(node.builder, node.input(), order);
  return transpose(node.builder, node.builder.add(Gemm{size}, {lines}, {triangle}), order);
}

template <class Test>
std::string those(std::string labels, const Test& test) {
  std::erase_if(labels, [&](char label) { return !test(label); });
  return labels;
}

// Digits stand for the axes of an ellipsis, counted from the last.
std::string spelled_out(std::string labels, Index ellipsis_axes) {
  constexpr std::string_view kDigits = "76543210";
  if (const std::size_t at = labels.find("..."); at != std::string::npos) {
    labels.replace(at, 3, kDigits.substr(kDigits.size() - std::clamp(ellipsis_axes, Index{0}, kMaxRank)));
  }
  for (const char label : labels) {
    if (std::isalnum(static_cast<unsigned char>(label)) == 0) fail("its equation is not valid");
    if (std::ranges::count(labels, label) > 1) fail("diagonals are not supported");
  }
  return labels;
}

// The product of two terms, with an axis for each label of either.
EinsumTerm integer_product(Builder& builder, const EinsumTerm& x, const EinsumTerm& y) {
  const auto has = [](const EinsumTerm& term, char label) { return term.labels.find(label) != std::string::npos; };
  const std::string all = x.labels + those(y.labels, [&](char label) { return !has(x, label); });
  const auto spread = [&](const EinsumTerm& term) {
    const ValueId ordered = einsum(builder, {term}, those(all, [&](char label) { return has(term, label); }));
    Shape shape;
    for (const char label : all)
      shape.push_back(has(term, label) ? builder.shape(term.value)[term.labels.find(label)] : 1);
    return builder.reshape(ordered, shape);
  };
  const ValueId left = spread(x);
  return {integer_terms(builder, left, spread(y)), all};
}

ValueId einsum_node(const NodeReader& node) {
  constexpr std::size_t kLongest = 256;
  const std::string equation = those(node.text("equation", ""), [](char letter) { return letter != ' '; });
  if (equation.size() > kLongest) fail("its equation passes the limit of {} letters", kLongest);
  const std::size_t arrow = equation.find("->");
  std::vector<EinsumTerm> terms;
  std::string later;
  for (const std::string_view given : split(std::string_view(equation).substr(0, arrow), ',')) {
    const Index rank = node.rank(terms.size());
    terms.push_back({node.input(terms.size()), spelled_out(std::string(given), rank + 3 - std::ssize(given))});
    later += terms.back().labels;
  }
  if (terms.empty() || terms.size() != node.input_count()) fail("its equation does not match its inputs");
  std::string unrepeated =
      those(later, [&](char label) { return label > '9' && std::ranges::count(later, label) == 1; });
  std::ranges::sort(unrepeated);
  const auto ellipsis_axes =
      std::ssize(those("01234567", [&](char digit) { return later.find(digit) != std::string::npos; }));
  const std::string result =
      spelled_out(arrow == std::string::npos ? "..." + unrepeated : equation.substr(arrow + 2), ellipsis_axes);

  for (; is_integral(node.symbol().type) && terms.size() > 1; terms.pop_back()) {
    terms[0] = integer_product(node.builder, terms[0], terms.back());
  }
  return einsum(node.builder, terms, result);
}

ValueId minus_infinity(Builder& builder) { return builder.constant(Constant::filled({}, -Activation::kUnbounded)); }

// An attention's mask as what is added to the scores, with their four axes.
ValueId additive_mask(const NodeReader& node) {
  Builder& builder = node.builder;
  if (node.symbol(3).type != DataType::boolean) return builder.with_rank(node.f32_input(3), 4);
  const ValueId zero = builder.constant(Constant::filled({}, 0));
  const ValueId hidden = minus_infinity(builder);
  return builder.with_rank(select(builder, node.input(3), zero, hidden), 4);
}

// For each query, whether the mask and any causality leave it a key. Empty where they are known to for all.
std::optional<ValueId> open_rows(const NodeReader& node, ValueId mask, bool causal) {
  Builder& builder = node.builder;
  if (causal) {
    const ValueId earlier = triangle_mask(node.reading, node.shape(0).end()[-2], node.shape(1).end()[-2], 0, false);
    mask = select(builder, earlier, mask, minus_infinity(builder));
  }
  const ValueId best = reduce(builder, Reduce::max, mask, {-1}, true);
  // The lowest float hides a key too, as in ONNX Runtime.
  const ValueId open =
      builder.compare(Compare::greater, best, builder.scalar_like(best, std::numeric_limits<float>::lowest()));
  const std::optional<Constant> known = builder.as_constant(open);
  if (known && std::ranges::count(known->integers(), 0) == 0) return std::nullopt;
  return open;
}

// `open` is [batch, heads, queries, 1], and is broadcast.
ValueId with_closed_rows_zeroed(Builder& builder, ValueId mixed, ValueId open, Index heads) {
  const Shape shape = builder.shape(mixed);
  const ValueId factors = builder.cast(open, DataType::f32);
  if (shape.size() == 4) return builder.binary(Binary::multiply, mixed, factors);
  const ValueId by_head = builder.reshape(mixed, {shape[0], shape[1], heads, -1});
  return builder.reshape(builder.binary(Binary::multiply, by_head, transpose(builder, factors, {0, 2, 1, 3})), shape);
}

// Inputs are [batch, heads, tokens, features], or [batch, tokens, heads * features].
ValueId multi_head_attention(const NodeReader& node) {
  Builder& builder = node.builder;
  if (node.real("softcap", 0) != 0) fail("softcap is not supported");
  for (const char* side : {"left_window_size", "right_window_size"}) {
    if (node.integer(side, -1) != -1) fail("its sliding window, {}, is not supported", side);
  }
  for (std::size_t i = 4; i < node.input_count(); ++i) {
    if (node.has_input(i)) fail("a cache of keys and values is not supported");
  }
  const auto heads_of = [&](std::size_t index, const char* attribute) {
    const Shape shape = node.shape(index);
    const Index stated = node.integer(attribute, 0);
    if (shape.size() != 4 && (shape.size() != 3 || stated < 1)) fail("its input of {} has no heads", shape_text(shape));
    return shape.size() == 4 ? shape[1] : stated;
  };
  Attention op{
      .heads = heads_of(0, "q_num_heads"), .key_heads = heads_of(1, "kv_num_heads"), .causal = node.flag("is_causal")};
  if (node.rank(1) != node.rank() || node.rank(2) != node.rank()) fail("its queries, keys and values differ in rank");
  const Index features = node.shape().back() / (node.rank() == 4 ? 1 : op.heads);
  op.scale = node.real("scale", 1 / std::sqrt(static_cast<float>(features)));

  // Learnt queries or keys are repeated for each item of the batch.
  Shape batch(node.rank(), 1);
  batch[0] = std::max(node.shape(0)[0], node.shape(1)[0]);
  std::vector<ValueId> inputs = {node.input(0), node.input(1), node.input(2)};
  for (ValueId& x : inputs) x = broadcast(builder, x, batch);
  if (!node.has_input(3)) return builder.add(op, inputs);

  // A row without keys gives zeros. It goes unmasked until then, since its softmax would be NaN.
  const ValueId mask = additive_mask(node);
  const std::optional<ValueId> open = open_rows(node, mask, op.causal);
  inputs.push_back(open ? select(builder, *open, mask, builder.scalar_like(mask, 0)) : mask);
  const ValueId mixed = builder.add(op, inputs);
  return open ? with_closed_rows_zeroed(builder, mixed, *open, op.heads) : mixed;
}

}  // namespace

OperatorTable gemm_operators() {
  return {
      {"Attention", single(multi_head_attention)},
      {"CumSum", single(cumulative_sum)},
      {"Einsum", single(einsum_node)},
      {"Gemm", single(gemm)},
      {"MatMul", single([](const NodeReader& node) { return multiply(node, node.input(), false); })},
  };
}

}  // namespace ridge::onnx_format
