#include <algorithm>
#include <cmath>

#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "graphs/passes/optimize.h"
#include "kernels/validation/tolerance.h"
#include "models/data/seeded_inputs.h"
#include "support/numeric/distance.h"
#include "test/graphs/small_graphs.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/random.h"

namespace ridge {
namespace {

ValueId convolve(Builder& builder, ValueId x, const Conv& conv) {
  const Shape weights = conv.weight_shape(builder.shape(x));
  const float spread = std::sqrt(3.0F * static_cast<float>(conv.channels) / static_cast<float>(element_count(weights)));
  const std::size_t seed = builder.graph().values.size();
  return builder.add(conv, {x},
                     {Constant::seeded(weights, seed, spread), Constant::seeded({conv.channels}, seed + 1, 1)});
}

ValueId inverted_residual(Builder& builder, ValueId x, Index expanded) {
  const Index channels = builder.shape(x)[1];
  ValueId y = builder.activate(convolve(builder, x, Conv{expanded}), Activation::relu());
  y = builder.activate(convolve(builder, y, Conv{expanded, square_window(3, 1, 1), expanded}), Activation::relu());
  return builder.binary(Binary::add, convolve(builder, y, Conv{channels}), x);
}

ValueId random_layer(Builder& builder, ValueId x, RandomGenerator& random) {
  const Shape shape = builder.shape(x);
  const auto window = [&](bool pooling) {
    return Window{random.slide(shape[2], pooling), random.slide(shape[3], pooling)};
  };
  switch (random.between(0, 7)) {
    case 0: return builder.add(Pool{random.pick({Pool::max, Pool::average}), window(true)}, {x});
    case 1:
    case 2: return builder.activate(convolve(builder, x, Conv{shape[1], window(false), shape[1]}), random.activation());
    case 3: return shape[1] % 2 == 0 ? builder.add(Shuffle{2}, {x}) : x;
    case 4: return inverted_residual(builder, x, 20);
    case 5: {
      const ValueId gate = builder.activate(builder.global_pool(Pool::average, x), {Activation::sigmoid});
      return random.one_in(2) ? builder.binary(Binary::multiply, x, gate) : builder.binary(Binary::multiply, gate, x);
    }
    default: {
      const ValueId y = convolve(builder, x, Conv{random.pick<Index>({5, 8, 24, 34})});
      return random.one_in(4) ? builder.add(Unary{Unary::gelu}, {y}) : builder.activate(y, random.activation());
    }
  }
}

Index count_rings(const Plan& plan) { return std::ranges::count_if(plan.slots, &Slot::is_ring); }

Plan plan_of(const Graph& graph, Index threads, std::string_view without = "") {
  return lower(optimize(graph), find_provider("simd"), threads, {.optimisations = Optimisations::all_but(without)});
}

// It runs twice, so that whatever one run leaves in a ring would spoil the next.
void expect_right(Plan plan, const Graph& graph) {
  const std::string text = plan_text(plan);
  std::vector<Tensor> inputs = seeded_inputs(graph);
  Executor executor(std::move(plan));
  executor.set_inputs(inputs);
  EXPECT_EQ(executor.run_timing_steps().size(), executor.plan().steps.size());
  std::ranges::reverse(inputs[0].values);
  executor.set_inputs(inputs);
  executor.run();
  const std::vector<Tensor> expected = evaluate_on("reference", graph, inputs);
  for (std::size_t i = 0; i < expected.size(); ++i)
    EXPECT_LE(relative_error(executor.outputs()[i].values, expected[i].values), kKernelTolerance) << text;
}

TEST(Chains, GiveTheReferencesOutputsOnRandomNetworks) {
  RandomGenerator random(GTEST_FLAG_GET(random_seed));
  Index rings = 0;
  for (int i = 0; i < 60; ++i) {
    const Shape shape = {random.between(1, 3), random.pick<Index>({3, 6}), random.between(9, 40),
                         random.between(24, 60)};
    const Graph graph = graph_of(shape, [&](Builder& builder, ValueId x) {
      x = convolve(builder, x, Conv{16, square_window(3, random.between(1, 2), 1)});
      for (int layer = 0; layer < 5; ++layer) x = random_layer(builder, x, random);
      return x;
    });
    Plan plan = plan_of(graph, random.between(2, 5));
    rings += count_rings(plan);
    expect_right(std::move(plan), graph);
  }
  EXPECT_GT(rings, 100);
}

Graph blocks_of(const Shape& shape) {
  return graph_of(shape, [](Builder& builder, ValueId x) {
    return inverted_residual(builder, inverted_residual(builder, convolve(builder, x, Conv{4}), 32), 32);
  });
}

// Tensors of 5 MB outgrow any L2.
TEST(Chains, KeepLargeTensorsOutOfTheArena) {
  const Graph graph = blocks_of({2, 3, 330, 60});
  Plan plan = plan_of(graph, 1);
  EXPECT_EQ(count_rings(plan), 4);
  EXPECT_LT(3 * plan.arena_bytes(), plan_of(graph, 1, "chains").arena_bytes());
  expect_right(std::move(plan), graph);
}

TEST(Chains, AreNotFormedWhereTheySaveNothing) {
  EXPECT_EQ(count_rings(plan_of(blocks_of({1, 3, 12, 12}), 1)), 0);
  EXPECT_GT(count_rings(plan_of(blocks_of({1, 3, 12, 12}), 2)), 0);
  EXPECT_EQ(count_rings(plan_of(blocks_of({1, 3, 12, 12}), 2, "chains")), 0);
}

TEST(Chains, LeaveWholeATensorThatIsAlsoAnOutputOrPartOfAConcatenation) {
  Builder builder;
  const ValueId first = convolve(builder, builder.input("x", {1, 8, 20, 20}), Conv{16});
  const ValueId second = convolve(builder, first, Conv{16, square_window(3, 1, 1), 16});
  const ValueId third = convolve(builder, second, Conv{8});
  builder.output("first", first);
  builder.output("rest", builder.add(Concat{1}, {second, third}));
  const Graph graph = builder.finish();
  Plan plan = plan_of(graph, 2);
  EXPECT_EQ(count_rings(plan), 0);
  expect_right(std::move(plan), graph);
}

}  // namespace
}  // namespace ridge
