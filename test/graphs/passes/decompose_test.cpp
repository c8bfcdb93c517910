#include "graphs/passes/decompose.h"

#include <set>

#include "graphs/ir/inspection.h"
#include "graphs/ir/rewriting.h"
#include "graphs/precision/precision.h"
#include "models/data/seeded_inputs.h"
#include "test/graphs/small_graphs.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/sample_graphs.h"

namespace ridge {
namespace {

Graph graph_with(const Op& op, const std::vector<Shape>& shapes) {
  Builder builder;
  std::vector<ValueId> inputs;
  inputs.reserve(shapes.size());
  for (const Shape& shape : shapes) inputs.push_back(builder.input(std::to_string(inputs.size()), shape));
  builder.output("y", builder.add(op, inputs));
  return builder.finish();
}

// The samples, and the attributes that no format needs them to have.
std::vector<Graph> graphs_of_every_operator() {
  std::vector<Graph> graphs = {
      graph_with(Modulo{false}, {{3, 5}, {1, 5}}),
      graph_with(Modulo{true}, {{3, 5}, {3, 1}}),
      graph_with(Activation{Activation::hard_sigmoid, -2, 0.5F}, {{3, 5}}),
      graph_with(Transpose{{0, 4, 2, 5, 1, 3}}, {{2, 3, 2, 4, 3, 2}}),
      graph_with(Slice{1, 2, 3, 3}, {{2, 9, 2}}),
      graph_with(Slice{1, 0, 3, 3}, {{2, 7, 2}}),
      graph_with(LayerNorm{1}, {{2, 3, 4}, {1, 3, 4}}),
      graph_with(RmsNorm{1}, {{2, 3, 4}, {1, 3, 1}}),
      graph_with(GroupNorm{2}, {{2, 4, 3}, {1, 4, 1}, {1, 4, 1}}),
      graph_with(Attention{4, 2, 0.5F, true}, {{2, 4, 3, 5}, {2, 2, 6, 5}, {2, 2, 6, 2}, {2, 1, 1, 6}}),
  };
  for (const SampleModel& sample : sample_models(2)) graphs.push_back(sample.model.graph);
  return graphs;
}

bool any_node(const Graph& /*graph*/, const Node& /*node*/) { return true; }

TEST(DecomposedGraphs, GiveTheValuesOfReference) {
  std::set<std::string_view> decomposed;
  const Rule once = [&](Builder& builder, const Node& node, const std::vector<ValueId>& inputs) {
    const std::optional<ValueId> result = decompose(builder, node.op, inputs);
    if (result) decomposed.insert(op_name(node.op));
    return result;
  };
  for (const Graph& graph : graphs_of_every_operator()) {
    const std::vector<Tensor> inputs = seeded_inputs(graph);
    const Tensor expected = evaluate_on("reference", graph, inputs)[0];
    for (const Graph& parts : {rewrite(graph, once), decompose_nodes(graph, any_node)}) {
      verify(parts);
      const Tensor actual = evaluate_on("reference", parts, inputs)[0];
      EXPECT_EQ(actual.shape, expected.shape);
      EXPECT_LT(relative_error(actual.values, expected.values), 1e-5) << graph_text(graph) << graph_text(parts);
    }
  }
  EXPECT_THAT(decomposed,
              testing::IsSupersetOf({Conv::kName,      Deconv::kName,    Pool::kName,      Lrn::kName,
                                     Resize::kName,    Gemm::kName,      Attention::kName, Activation::kName,
                                     Unary::kName,     Binary::kName,    Modulo::kName,    Softmax::kName,
                                     Normalize::kName, LayerNorm::kName, GroupNorm::kName, Slice::kName,
                                     Gather::kName,    Transpose::kName, Shuffle::kName,   DepthToSpace::kName}));
}

TEST(DecomposedGraphs, StayInF16ButForTheInsideOfANorm) {
  for (const Graph& graph : graphs_of_every_operator()) {
    const Graph parts = decompose_nodes(stored_in(graph, DataType::f16), any_node);
    EXPECT_EQ(type_name(parts.type(parts.outputs[0].value)), "f16") << graph_text(parts);
    if (std::ranges::any_of(graph.nodes, [](const Node& node) { return op_name(node.op).ends_with("_norm"); }))
      continue;
    for (const Node& node : parts.nodes) {
      EXPECT_NE(type_name(parts.type(node.output())), "f32") << graph_text(parts);
    }
  }
}

TEST(DecomposedGraphs, ShareKeysBetweenHeadsAndHideLaterTokens) {
  // The scores are all equal, so each query gets the mean of the values up to its own.
  const Graph graph = graph_with(Attention{4, 2, 1, true}, {{1, 2, 4}, {1, 2, 2}, {1, 2, 2}});
  const std::vector<Tensor> inputs = {
      {{1, 2, 4}, std::vector<float>(8)}, {{1, 2, 2}, {1, 2, 3, 4}}, {{1, 2, 2}, {2, 10, 4, 20}}};
  EXPECT_THAT(evaluate_on("reference", decompose_composites(graph), inputs)[0].values,
              near({2, 2, 10, 10, 3, 3, 15, 15}));
}

}  // namespace
}  // namespace ridge
