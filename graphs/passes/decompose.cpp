#include "graphs/passes/decompose.h"

#include <utility>

#include "graphs/ir/decompositions.h"
#include "graphs/ir/rewriting.h"
#include "graphs/passes/passes.h"
#include "graphs/passes/propagate_quantization.h"
#include "kernels/ops/decomposition.h"

namespace ridge {
namespace {

// Movements go through the builder's shorthands, which fold, merge and simplify them.
class GraphComposer : public Composer {
 public:
  explicit GraphComposer(Builder& builder) : builder_(builder) {}

  Id add(const std::any& held, const std::vector<Id>& inputs) override {
    const Op op = held_operator(held);
    if (const auto* reshape = std::get_if<Reshape>(&op)) return builder_.reshape(inputs[0], reshape->shape);
    if (const auto* swap = std::get_if<Transpose>(&op)) return transpose(builder_, inputs[0], swap->order);
    if (const auto* choice = std::get_if<Gather>(&op)) return gather_at(builder_, inputs[0], choice->axis, inputs[1]);
    return builder_.add(op, inputs);
  }
  Id add_constant(const Constant& value) override { return builder_.constant(value); }

  Shape shape(Id tensor) const override { return builder_.shape(tensor); }
  DataType type(Id tensor) const override { return builder_.type(tensor); }
  std::optional<Constant> constant(Id tensor) const override { return builder_.graph().values[tensor].constant; }
  bool is_never_negative(Id tensor) const override {
    const Node* before = builder_.producer(tensor);
    const auto* activation = before != nullptr ? std::get_if<Activation>(&before->op) : nullptr;
    return activation != nullptr && activation->kind == Activation::clamp && activation->a >= 0;
  }

 private:
  Builder& builder_;
};

}  // namespace

std::optional<ValueId> decompose(Builder& builder, const Op& op, const std::vector<ValueId>& inputs) {
  GraphComposer composer(builder);
  return decompose(op, composer, inputs);
}

Graph decompose_nodes(Graph graph, const NodeFilter& wanted) {
  bool changed = false;
  const auto rule = [&](Builder& builder, const Node& node, const std::vector<ValueId>& inputs) {
    const std::optional<ValueId> result =
        wanted(builder.graph(), node) ? decompose(builder, node.op, inputs) : std::nullopt;
    changed = changed || result;
    return result;
  };
  graph = rewrite(std::move(graph), rule);
  if (!changed) return graph;
  return decompose_nodes(propagate_quantization(remove_dead_layers(std::move(graph))), wanted);
}

Graph decompose_composites(Graph graph) {
  return decompose_nodes(std::move(graph), [](const Graph&, const Node& node) { return is_composite(node.op); });
}

}  // namespace ridge
