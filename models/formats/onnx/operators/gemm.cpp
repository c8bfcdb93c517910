// ONNX's Gemm, MatMul and Einsum, and the layers into which ONNX Runtime fuses what is around them.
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
  const auto oriented = [&](ValueId y) { return transposed ? transpose(builder, y, {1, 0}) : y; };
  if (is_integral(builder.type(x))) return matmul(builder, x, oriented(node.input(1)));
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

// ONNX Runtime's MatMul with the transpositions before it and a factor after it.
ValueId fused_matmul(const NodeReader& node) {
  Builder& builder = node.builder;
  const auto oriented = [&](std::size_t index, const std::string& name) {
    ValueId x = node.input(index);
    if (node.flag("transBatch" + name) && node.rank(index) > 2) {
      Shape order = counting(0, node.rank(index));
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
      x = transpose(builder, x, order);
    }
    return node.flag("trans" + name) && node.rank(index) > 1 ? transpose_matrices(builder, x) : x;
  };
  const ValueId left = oriented(0, "A");
  const ValueId product = matmul(builder, left, oriented(1, "B"));
  const float alpha = node.real("alpha", 1);
  return alpha == 1 ? product : builder.with_scalar(Binary::multiply, product, alpha);
}

// The activation that ONNX Runtime has fused into a node. `a` and `b` are its parameters, if it has any.
Activation fused_activation(const NodeReader& node, float a, float b) {
  const std::map<std::string, Activation> activations = {
      {"", {}},
      {"Clip", {Activation::clamp, a, b}},
      {"HardSigmoid", {Activation::hard_sigmoid, a, b}},
      {"HardSwish", {Activation::hard_swish, 1.0F / 6, 0.5F}},
      {"LeakyRelu", {Activation::leaky, a}},
      {"Relu", Activation::relu()},
      {"Sigmoid", {Activation::sigmoid}},
      {"Tanh", {Activation::tanh}},
  };
  const std::string name = node.text("activation", "");
  if (!activations.contains(name)) fail("its activation '{}' is not supported", printable(name));
  return activations.at(name);
}

ValueId fused_gemm(const NodeReader& node) {
  const Activation activation =
      fused_activation(node, node.real("activation_alpha", 0), node.real("activation_beta", 0));
  return node.builder.activate(gemm(node), activation);
}

// The fourth input is a residual.
ValueId fused_conv(const NodeReader& node) {
  std::vector<double> parameters = node.setting("activation_params", node.input_count()).reals();
  parameters.resize(2);
  const Activation activation =
      fused_activation(node, static_cast<float>(parameters[0]), static_cast<float>(parameters[1]));
  Symbols convolved = operators().at("Conv")(node);
  const ValueId x = node.reading.value(convolved[0]);
  return node.builder.activate(node.has_input(3) ? node.builder.binary(Binary::add, x, node.input(3)) : x, activation);
}

}  // namespace

OperatorTable gemm_operators() {
  return {
      {"Einsum", single(einsum_node)},
      {"Gemm", single(gemm)},
      {"MatMul", single([](const NodeReader& node) { return multiply(node, node.input(), false); })},
      {"com.microsoft.FusedConv", single(fused_conv)},
      {"com.microsoft.FusedGemm", single(fused_gemm)},
      {"com.microsoft.FusedMatMul", single(fused_matmul)},
  };
}

}  // namespace ridge::onnx_format
