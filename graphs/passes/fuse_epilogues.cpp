#include <algorithm>
#include <utility>

#include "graphs/passes/merge.h"
#include "graphs/passes/passes.h"

namespace ridge {
namespace {

bool is_clamp_post_op(const PostOp& post_op) {
  return post_op.kind == PostOp::activate && post_op.activation.kind == Activation::clamp;
}

// A node as the post-op of whatever makes its input `operand`.
std::optional<PostOp> as_post_op(const Graph& graph, const Node& node, std::size_t operand) {
  if (const auto* activation = std::get_if<Activation>(&node.op)) return PostOp{PostOp::activate, *activation};
  if (is_integral(graph.type(node.output()))) return std::nullopt;
  if (const auto* unary = std::get_if<Unary>(&node.op)) return PostOp{.kind = PostOp::apply, .function = *unary};
  const auto* binary = std::get_if<Binary>(&node.op);
  if (binary == nullptr || operand > 1 || graph.shape(node.inputs[operand]) != graph.shape(node.output())) {
    return std::nullopt;
  }
  if (binary->kind == Binary::add) return PostOp{PostOp::add};
  return binary->kind == Binary::multiply ? std::optional(PostOp{PostOp::multiply}) : std::nullopt;
}

bool absorb_post_op(const Graph& graph, Node& producer, const Node& consumer, std::size_t operand,
                    const std::function<bool(const Problem&)>& fuses) {
  const std::optional<PostOp> next = as_post_op(graph, consumer, operand);
  // int8 kernels can fuse only a clamp.
  if (!next || (graph.values[producer.inputs[0]].is_quantized() && !is_clamp_post_op(*next))) return false;
  // A quantised tensor's range follows a ReLU as a second clamp.
  if (is_clamp_post_op(*next) && !producer.epilogue.empty() && is_clamp_post_op(producer.epilogue.back())) {
    Activation& first = producer.epilogue.back().activation;
    first.a = std::clamp(first.a, next->activation.a, next->activation.b);
    first.b = std::clamp(first.b, next->activation.a, next->activation.b);
    return true;
  }
  const bool takes_basic =
      (has_weights(producer.op) && !is_composite(producer.op)) || std::holds_alternative<Binary>(producer.op);
  if (is_identity(consumer)) return takes_basic && graph.problem(producer).has_basic_epilogue();
  if (!takes_basic && !fuses) return false;

  Node fused{{}, producer.op, producer.inputs, consumer.outputs, producer.epilogue};
  fused.epilogue.push_back(*next);
  std::ranges::copy(consumer.epilogue, std::back_inserter(fused.epilogue));
  for (std::size_t i = 0; i < consumer.inputs.size(); ++i) {
    if (i != operand) fused.inputs.push_back(consumer.inputs[i]);
  }
  const Problem problem = graph.problem(fused);
  const bool is_taken =
      problem.has_basic_epilogue() || (fuses && problem.precision != Precision::int8 && fuses(problem));
  if (fused.epilogue.size() > kMaxPostOps || !is_taken) return false;
  producer.inputs = std::move(fused.inputs);
  producer.epilogue = std::move(fused.epilogue);
  return true;
}

}  // namespace

Graph fuse_epilogues(Graph graph, const std::function<bool(const Problem&)>& fuses) {
  return merge_into_producers(std::move(graph),
                              [&](const Graph& whole, Node& producer, const Node& consumer, std::size_t operand) {
                                return absorb_post_op(whole, producer, consumer, operand, fuses);
                              });
}

}  // namespace ridge
