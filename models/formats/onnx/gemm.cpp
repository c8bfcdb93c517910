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

// x times the node's second input.
ValueId multiply(const NodeReader& node, ValueId x, bool transposed) {
  Builder& builder = node.builder;
  const std::optional<Constant> matrix = node.rank(1) == 2 ? node.if_constant(1) : std::nullopt;
  if (!matrix) return matmul(builder, x, transposed ? transpose(builder, node.input(1), {1, 0}) : node.input(1));
  const Constant weights = transposed ? *matrix : matrix->transposed();
  return builder.add(Gemm{weights.shape()[0]}, {x},
                     {.weights = weights, .quantization = weight_quantization(node.symbol(1), transposed ? 0 : 1)});
}

// Later passes fold alpha and a constant C into the weights and the bias.
ValueId gemm(const NodeReader& node) {
  Builder& builder = node.builder;
  const auto times = [&](ValueId x, float factor) {
    return factor == 1 ? x : builder.with_scalar(Binary::multiply, x, factor);
  };
  // Since operator set 29, the first input has any number of axes. Early files count on its being flattened.
  ValueId x = node.reading.opset < 29 ? builder.flatten(node.input()) : node.input();
  if (node.flag("transA") && builder.shape(x).size() > 1) x = transpose_matrices(builder, x);
  const ValueId product = times(multiply(node, x, node.flag("transB")), node.real("alpha", 1));
  const float beta = node.real("beta", 1);
  return node.has_input(2) ? builder.binary(Binary::add, product, times(node.input(2), beta)) : product;
}

// A GEMM with a triangular matrix of ones.
ValueId cumulative_sum(const NodeReader& node) {
  const Index axis = normal_axis(Literal{{}, {node.scalar(1)}}.integers()[0], node.rank());
  const Index size = node.shape()[axis];
  const Index direction = node.flag("reverse") ? -1 : 1;
  const Index least = node.flag("exclusive") ? 1 : 0;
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

  return einsum(node.builder, terms, result);
}

// For each row of an attention's mask, whether it leaves any key. Empty where every row is known to.
std::optional<ValueId> open_rows(const NodeReader& node) {
  if (!node.has_input(3)) return std::nullopt;
  Builder& builder = node.builder;
  ValueId open = reduce(builder, Reduce::max, node.input(3), node.rank(3) > 0 ? Shape{-1} : Shape(), true);
  // The lowest float hides a key too, as in ONNX Runtime. This ramp is 0 there, and 1 from the next float on.
  constexpr Activation kAboveLowest{Activation::hard_sigmoid, 0x1p-104F, 0x1p24F - 1};
  if (node.symbol(3).type != Type::boolean) open = builder.activate(open, kAboveLowest);
  const std::optional<Constant> known = builder.as_constant(open);
  if (known && std::ranges::count(known->values(), 0) == 0) return std::nullopt;
  return open;
}

// Inputs are [batch, heads, tokens, features], or [batch, tokens, heads * features].
ValueId multi_head_attention(const NodeReader& node) {
  Builder& builder = node.builder;
  if (node.flag("is_causal") || node.real("softcap", 0) != 0) fail("is_causal and softcap are not supported");
  for (const char* side : {"left_window_size", "right_window_size"}) {
    if (node.integer(side, -1) != -1) fail("its sliding window, {}, is not supported", side);
  }
  for (std::size_t i = 4; i < node.input_count(); ++i) {
    if (node.has_input(i)) fail("a cache of keys and values is not supported");
  }
  const auto by_head = [&](std::size_t index, const char* heads) {
    const Shape shape = node.shape(index);
    const Index count = node.integer(heads, 0);
    if (shape.size() == 4) return node.input(index);
    if (shape.size() != 3) fail("its input of {} has no heads", shape_text(shape));
    const ValueId parted = builder.reshape(node.input(index), {shape[0], shape[1], count, -1});
    return transpose(builder, parted, {0, 2, 1, 3});
  };
  ValueId query = by_head(0, "q_num_heads");
  const float scale = node.real("scale", 1 / std::sqrt(static_cast<float>(builder.shape(query)[3])));
  query = builder.with_scalar(Binary::multiply, query, scale);
  ValueId scores = matmul(builder, query, transpose(builder, by_head(1, "kv_num_heads"), {0, 1, 3, 2}));
  const auto number = [&](float value) { return builder.constant(Constant::filled({}, value)); };
  const std::optional<ValueId> open = open_rows(node);
  if (node.has_input(3)) {
    ValueId bias = node.input(3);
    if (node.symbol(3).type == Type::boolean) bias = select(builder, bias, number(0), number(-Activation::kUnbounded));
    // A row without keys gives zeros. It goes unmasked until then, since its softmax would be NaN.
    scores = builder.binary(Binary::add, scores, open ? select(builder, *open, bias, number(0)) : bias);
  }
  const ValueId probabilities = builder.add(Softmax{3}, {scores});
  ValueId mixed = matmul(builder, probabilities, by_head(2, "kv_num_heads"));
  if (open) mixed = builder.binary(Binary::multiply, mixed, *open);
  if (node.rank() == 4) return mixed;
  return builder.reshape(transpose(builder, mixed, {0, 2, 1, 3}), {node.shape()[0], node.shape()[1], -1});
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
