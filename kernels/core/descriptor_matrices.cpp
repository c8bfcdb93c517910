#include "kernels/core/descriptor_matrices.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "kernels/ops/common/rules.h"
#include "support/error.h"

namespace ridge {
namespace {

// The axes before `axis` as one, and the rest as another.
Shape as_rows(const Shape& shape, Index axis) {
  return {element_count(std::span(shape).first(axis)), element_count(std::span(shape).subspan(axis))};
}

// With the softmax on axis 1. An image keeps its axes, since a network has its channels last.
Shape softmax_shape(const Shape& shape, Index axis) {
  const Index outer = as_rows(shape, axis)[0];
  const Index inner = as_rows(shape, axis + 1)[1];
  if (inner == 1) return {outer, shape[axis]};
  return shape.size() == 4 && axis == 1 ? shape : Shape{outer, shape[axis], inner};
}

// From an operand as it is stored to the matrices that are multiplied, or back.
Shape with_matrices_transposed(Shape shape, bool transposed) {
  if (transposed) std::iter_swap(shape.end() - 1, shape.end() - 2);
  return shape;
}

// Drops the leading axes on which both operands have a size of 1.
std::vector<Shape> without_unit_axes(std::vector<Shape> operands) {
  for (Index axis = std::ssize(operands[0]) - 3; axis >= 0; --axis) {
    if (operands[0][axis] > 1 || operands[1][axis] > 1) continue;
    for (Shape& operand : operands) operand.erase(operand.begin() + axis);
  }
  return operands;
}

std::string mask_word(bool by_head, bool by_query) {
  return fmt::format("{}{}mask", by_head ? "h" : "", by_query ? "q" : "");
}

}  // namespace

std::string spelling(const Gemm& gemm, const Problem& problem) {
  const Shape& input = problem.inputs[0];
  return fmt::format("m{}n{}k{}", element_count(input) / input.back(), gemm.columns, input.back());
}

std::string spelling(const MatMul& matmul, const Problem& problem) {
  const auto operand = [](const Shape& stored, bool transposed) {
    return shape_text(with_matrices_transposed(stored, transposed)) + (transposed ? "t" : "");
  };
  const std::vector<Shape> stored = without_unit_axes({problem.inputs[0], problem.inputs[1]});
  return operand(stored[0], matmul.transposes_left) + ":" + operand(stored[1], matmul.transposes_right);
}

std::string spelling(const Attention& attention, const Problem& problem) {
  const Shapes inputs = problem.operator_inputs();
  const Shape query = attention.input_view(inputs, 0).shape;
  const Shape value = attention.input_view(inputs, 2).shape;
  std::string text = fmt::format("h{}", attention.heads);
  if (attention.key_heads != attention.heads) text += fmt::format("kv{}", attention.key_heads);
  text += fmt::format("q{}k{}d{}", query[2], value[2], query[3]);
  if (value[3] != query[3]) text += fmt::format("dv{}", value[3]);
  if (attention.causal) text += "_causal";
  return inputs.size() > 3 ? text + "_" + mask_word(inputs[3][1] > 1, inputs[3][2] > 1) : text;
}

std::string spelling(const LayerNorm& norm, const Problem& problem) {
  return "layer_" + shape_text(as_rows(problem.output, norm.axis));
}

std::string spelling(const Normalize& norm, const Problem& problem) { return spelling(LayerNorm{norm.axis}, problem); }

std::string spelling(const RmsNorm& norm, const Problem& problem) {
  return "rms_" + shape_text(as_rows(problem.output, norm.axis));
}

std::string spelling(const Softmax& softmax, const Problem& problem) {
  const Shape shape = softmax_shape(problem.output, softmax.axis);
  return "softmax_" + shape_text(shape) + (shape.size() > 2 ? "_axis1" : "");
}

Problem take_gemm(Entries& entries) {
  const Shape input = {1, entries.need("m"), entries.need("k")};  // the rows are the tokens of one item
  return checked_problem(Gemm{entries.need("n")}, {input});
}

Problem take_attention(Entries& entries) {
  const Index heads = entries.need("h");
  const Index key_heads = entries.take("kv").value_or(heads);
  const Index queries = entries.need("q");
  const Index keys = entries.need("k");
  const Index features = entries.need("d");
  std::vector<Shape> inputs = {{1, heads, queries, features},
                               {1, key_heads, keys, features},
                               {1, key_heads, keys, entries.take("dv").value_or(features)}};
  for (const bool by_head : {false, true}) {
    for (const bool by_query : {false, true}) {
      if (!entries.take_word(mask_word(by_head, by_query))) continue;
      if (inputs.size() > 3) fail("it has two masks");
      inputs.push_back({1, by_head ? heads : 1, by_query ? queries : 1, keys});
    }
  }
  const float scale = 1 / std::sqrt(static_cast<float>(features));
  return checked_problem(Attention{heads, key_heads, scale, entries.take_word("causal")}, std::move(inputs));
}

Problem take_matmul(std::string_view& text) {
  const auto take_operand = [&](bool& transposed) {
    const Shape shape = take_dimensions(text);
    if (shape.size() < 2) fail("{} is not a matrix", shape_text(shape));
    transposed = take_prefix(text, "t");
    return with_matrices_transposed(shape, transposed);
  };
  MatMul matmul;
  const Shape left = take_operand(matmul.transposes_left);
  if (!take_prefix(text, ":")) fail("a matmul has two operands, as in 12x128x64:12x64x128");
  const Shape right = take_operand(matmul.transposes_right);
  matmul.broadcasts = !std::equal(left.begin(), left.end() - 2, right.begin(), right.end() - 2);
  const Shape output = make_problem(matmul, {left, right}).output;
  if (take_prefix(text, ":") && take_dimensions(text) != output) fail("its result is {}", shape_text(output));
  return make_problem(matmul, without_unit_axes({left, right}));
}

Problem layer_norm_problem(const Shape& input) {
  const Shape each = {1, input.back()};
  return make_problem(LayerNorm(), {as_rows(input, std::ssize(input) - 1), each, each});
}

Problem rms_norm_problem(const Shape& input) {
  return make_problem(RmsNorm(), {as_rows(input, std::ssize(input) - 1), {1, input.back()}});
}

Problem take_softmax(Entries& entries, const Shape& input) {
  const Index axis = entries.take("axis").value_or(std::ssize(input) - 1);
  check_axis(axis, input);
  return make_problem(Softmax(), {softmax_shape(input, axis)});
}

}  // namespace ridge
