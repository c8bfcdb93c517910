#include <algorithm>
#include <utility>

#include "graphs/passes/merge.h"
#include "graphs/passes/passes.h"

namespace ridge {
namespace {

bool absorb_epilogue(const Graph& graph, Node& producer, const Node& consumer, std::size_t operand) {
  const bool weighted = producer.parameters.weights.has_value();
  const auto* activation = std::get_if<Activation>(&consumer.op);
  // int8 kernels can fuse only a clamp.
  const bool on_integers = graph.values[producer.inputs[0]].precision == Precision::int8;
  if (on_integers && (activation == nullptr || activation->kind != Activation::clamp)) return false;
  if (activation != nullptr) {
    const bool takes_one = weighted || std::holds_alternative<Binary>(producer.op);
    // A quantised tensor's range follows a ReLU as a second clamp.
    if (Activation& first = producer.epilogue.activation;
        first.kind == Activation::clamp && activation->kind == first.kind) {
      first.a = std::clamp(first.a, activation->a, activation->b);
      first.b = std::clamp(first.b, activation->a, activation->b);
      return true;
    }
    if (!takes_one || producer.epilogue.activation.kind != Activation::none) return false;
    producer.epilogue.activation = *activation;
    return true;
  }
  const auto* binary = std::get_if<Binary>(&consumer.op);
  if (binary == nullptr || binary->kind != Binary::add || !weighted || !producer.epilogue.empty()) return false;
  const ValueId residual = consumer.inputs[1 - operand];
  if (graph.shape(residual) != graph.shape(producer.output)) return false;
  producer.inputs.push_back(residual);
  producer.epilogue = {true, consumer.epilogue.activation};
  return true;
}

}  // namespace

Graph fuse_epilogues(Graph graph) { return merge_into_producers(std::move(graph), absorb_epilogue); }

}  // namespace ridge
