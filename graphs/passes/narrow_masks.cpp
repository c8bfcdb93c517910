#include <algorithm>
#include <utility>

#include "graphs/ir/rewriting.h"
#include "graphs/passes/passes.h"
#include "kernels/core/loops.h"

namespace ridge {
namespace {

constexpr int kDeepestFormula = 6;

ValueId narrowed_constant(Builder& builder, ValueId value, const Constant& constant) {
  if (constant.size() == 1 || constant.is_placeholder() || constant.type() != DataType::boolean) return value;
  const std::vector<std::int64_t> flags = constant.integers();
  if (std::ranges::count(flags, flags[0]) < constant.size()) return value;
  return builder.constant(Constant::filled(Shape(constant.shape().size(), 1), constant.type(), flags[0]));
}

// A tensor that gives `value` when it is broadcast. That is `value` itself, unless a smaller one is found.
ValueId narrowed(Builder& builder, ValueId value, int depth) {
  if (const std::optional<Constant> constant = builder.graph().values[value].constant) {
    return narrowed_constant(builder, value, *constant);
  }
  if (depth == kDeepestFormula || builder.producer(value) == nullptr || builder.graph().values[value].quantization) {
    return value;
  }
  const Node node = *builder.producer(value);
  if (const auto* gather = operator_of<Gather>(&node)) {
    const bool repeats =
        builder.shape(node.inputs[0])[gather->axis] == 1 && builder.graph().values[node.inputs[1]].constant;
    return repeats ? narrowed(builder, node.inputs[0], depth + 1) : value;
  }
  const auto is_elementwise = []<class Operator>(const Operator&) {
    return AnyOf<Operator, Binary, Compare, Where, Cast>;
  };
  if (!std::visit(is_elementwise, node.op) || !node.epilogue.empty()) return value;
  std::vector<ValueId> inputs = node.inputs;
  for (ValueId& input : inputs) input = narrowed(builder, input, depth + 1);
  if (inputs == node.inputs) return value;
  const ValueId result = builder.add(node.op, inputs);
  return builder.shape(result) == builder.shape(value) ? value : result;
}

std::optional<ValueId> narrow_mask(Builder& builder, const Node& node, std::vector<ValueId> inputs) {
  if (operator_of<Attention>(&node) == nullptr || inputs.size() < 4) return std::nullopt;
  inputs[3] = narrowed(builder, inputs[3], 0);
  return inputs == node.inputs ? std::nullopt : std::optional(builder.add(node.op, inputs));
}

}  // namespace

Graph narrow_masks(Graph graph) { return rewrite(std::move(graph), narrow_mask); }

}  // namespace ridge
