#include <algorithm>

#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "graphs/passes/optimize.h"
#include "graphs/precision/precision.h"
#include "models/data/seeded_inputs.h"
#include "test/graphs/small_graphs.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

ValueId seeded(Builder& builder, const Shape& shape) {
  return builder.constant(Constant::seeded(shape, builder.graph().values.size(), 1));
}

ValueId project(Builder& builder, ValueId x, Index columns) {
  return builder.add(Gemm{columns}, {x, seeded(builder, {columns, builder.shape(x).back()})});
}

double error_of(Plan plan, const Graph& graph) {
  Executor executor(std::move(plan));
  executor.set_inputs(seeded_inputs(graph));
  executor.run();
  return relative_error(executor.outputs()[0].values, evaluate_on("reference", graph, seeded_inputs(graph))[0].values);
}

const Provider& simd_without_composites() {
  static const Provider lacking = [] {
    Provider provider = find_provider("simd");
    provider.widens_f16 = false;
    provider.factory = [all = provider.factory](const Request& request) {
      if (is_composite(request.problem.op)) decline_operator(request.problem);
      return all(request);
    };
    return provider;
  }();
  return lacking;
}

// Each ends in its composite operator.
std::vector<Graph> graphs_with_composites() {
  const Make layer = [](Builder& b, ValueId x) {
    return b.add(LayerNorm{2}, {x, seeded(b, {1, 1, 8}), seeded(b, {1, 1, 8})});
  };
  const Make group = [](Builder& b, ValueId x) {
    return b.add(GroupNorm{2}, {x, seeded(b, {1, 6, 1}), seeded(b, {1, 6, 1})});
  };
  const Make attention = [](Builder& b, ValueId x) {
    return b.add(Attention{4, 2, 0.5F, true}, {x, project(b, x, 4), project(b, x, 4), seeded(b, {2, 1, 1, 6})});
  };
  return {graph_of({2, 6, 8}, layer), graph_of({2, 6, 8}, group), graph_of({2, 6, 8}, attention)};
}

TEST(Adaptation, DecomposesACompositeOnlyForAProviderThatLacksIt) {
  for (const Graph& graph : graphs_with_composites()) {
    const std::string_view name = operators_of(graph).back();
    for (const Precision precision : {Precision::f32, Precision::f16}) {
      const Graph stored = stored_in(graph, storage_type(precision));
      EXPECT_EQ(operators_of(optimize(stored)), operators_of(graph));
      for (const Graph& stage : {stored, optimize(stored)}) {
        for (const std::string_view provider : {"reference", "simd"}) {
          Plan plan = lower(stage, provider == "simd" ? simd_without_composites() : find_provider(provider), 1);
          SCOPED_TRACE(plan_text(plan));
          EXPECT_EQ(std::ranges::count(operators_of(plan), name), provider == "reference" ? 1 : 0);
          for (const Step& step : plan.steps) {
            EXPECT_EQ(step.provider->name, provider);
            // The inside of a norm is in f32.
            if (name == Attention::kName || &step == &plan.steps.back()) {
              EXPECT_EQ(step.problem.precision, precision);
            }
          }
          EXPECT_LT(error_of(std::move(plan), graph), precision == Precision::f32 ? 1e-5 : 1e-2);
        }
      }
    }
  }
}

TEST(Adaptation, FoldsAndFusesThePartsOfAComposite) {
  const Graph graph = graph_of({2, 6, 8}, [](Builder& b, ValueId x) {
    x = b.add(Attention{2, 2, 0.5F}, {project(b, x, 8), x, x});
    return b.activate(b.add(LayerNorm{2}, {x, seeded(b, {1, 1, 8}), seeded(b, {1, 1, 8})}), Activation::relu());
  });
  Plan plan = lower(optimize(graph), simd_without_composites(), 1);
  SCOPED_TRACE(plan_text(plan));
  // The attention's scale is in the weights of the queries, and the ReLU is a post-op of the norm's arithmetic.
  std::vector<std::string_view> operators = operators_of(plan);
  operators.erase(std::ranges::find(operators, Normalize::kName), operators.end());
  EXPECT_THAT(operators,
              ElementsAre("gemm", "transpose", "transpose", "matmul", "softmax", "transpose", "matmul", "transpose"));
  EXPECT_TRUE(plan.steps[0].problem.epilogue.empty());
  EXPECT_THAT(operators_of(plan), Not(Contains(Activation::kName)));
  EXPECT_LT(error_of(std::move(plan), graph), 1e-5);
}

// A convolution, a ReLU, a constant gate, a residual and another ReLU.
Graph graph_with_long_epilogue(const Shape& gate = {2, 8, 5, 6}) {
  return graph_of({2, 8, 5, 6}, [&](Builder& b, ValueId x) {
    const ValueId y = b.activate(b.add(Conv{8}, {x, seeded(b, {8, 8, 1, 1})}), Activation::relu());
    const ValueId scaled = b.binary(Binary::multiply, seeded(b, gate), y);
    return b.activate(b.binary(Binary::add, scaled, x), Activation::relu());
  });
}

TEST(Adaptation, FusesALongEpilogueWhereTheProviderTakesIt) {
  const Graph graph = graph_with_long_epilogue();
  EXPECT_THAT(operators_of(optimize(graph)), ElementsAre(Conv::kName, Binary::kName, Binary::kName));
  for (const char* provider : {"reference", "simd"}) {
    Plan plan = lower(optimize(graph), find_provider(provider), 1);
    EXPECT_THAT(operators_of(plan), ElementsAre(Conv::kName)) << provider;
    EXPECT_LT(error_of(std::move(plan), graph), 1e-5) << provider;
  }
}

TEST(Adaptation, FusesNothingUnlessAsked) {
  const Graph graph = graph_with_long_epilogue();
  const Choices unfused{.optimisations = Optimisations::all_but("epilogues")};
  const Provider& simd = find_provider("simd");
  EXPECT_EQ(operators_of(lower(graph, simd, 1)), operators_of(graph));
  EXPECT_EQ(operators_of(lower(optimize(graph, unfused.optimisations), simd, 1, unfused)), operators_of(graph));
}

TEST(Adaptation, SplitsALongEpilogueThatTheProviderDeclines) {
  const Graph graph = graph_with_long_epilogue({1, 8, 1, 1});
  // One provider says beforehand that it fuses no more, and the other only when it is given the problem.
  for (const bool promises : {false, true}) {
    Provider provider = find_provider("simd");
    provider.fuses = [promises](const Problem& problem) { return promises && has_weights(problem.op); };
    provider.factory = [whole = provider.factory](const Request& request) {
      if (!request.problem.has_basic_epilogue()) decline_operator(request.problem);
      return whole(request);
    };
    for (const DataType type : {DataType::f32, DataType::f16}) {
      Plan plan = lower(optimize(stored_in(graph, type)), provider, 1);
      SCOPED_TRACE(plan_text(plan));
      EXPECT_THAT(operators_of(plan), ElementsAre(Conv::kName, Binary::kName, Binary::kName));
      for (const Step& step : plan.steps) EXPECT_EQ(step.provider, &provider);
      EXPECT_LT(error_of(std::move(plan), graph), type == DataType::f32 ? 1e-5 : 1e-2);
    }
  }
}

}  // namespace
}  // namespace ridge
