// The passes that take the copies and the separate passes out of a transformer.
#include "graphs/execution/lowering.h"
#include "graphs/passes/optimize.h"
#include "models/data/seeded_inputs.h"
#include "test/graphs/small_graphs.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/random.h"

namespace ridge {
namespace {

ValueId seeded(Builder& b, const Shape& shape) {
  return b.constant(Constant::seeded(shape, b.graph().values.size(), 0.5F));
}

ValueId project(Builder& b, ValueId x, Index columns) {
  return b.add(Gemm{columns}, {x, seeded(b, {columns, b.shape(x).back()}), seeded(b, {columns})});
}

// The operators of simd's plan, once its results have been checked.
std::vector<std::string_view> checked_operators(const Graph& graph) {
  const Graph optimized = optimize(graph);
  const std::vector<Tensor> inputs = seeded_inputs(graph);
  const Tensor expected = evaluate_on("reference", graph, inputs)[0];
  for (const char* provider : {"reference", "simd"}) {
    const Tensor actual = evaluate_on(provider, optimized, inputs)[0];
    EXPECT_EQ(actual.shape, expected.shape);
    EXPECT_LT(relative_error(actual.values, expected.values), 1e-5) << provider;
  }
  return operators_of(lower(optimized, find_provider("simd"), 1));
}

TEST(Transformer, ABlockIsFourGemmsAnAttentionAndTwoNorms) {
  const Graph graph = graph_of({2, 7, 12}, [](Builder& b, ValueId x) {
    const auto norm = [&](ValueId y) { return layer_norm(b, y, -1, 1e-5F, seeded(b, {12}), seeded(b, {12})); };
    const ValueId packed = transpose(b, b.reshape(project(b, norm(x), 36), {2, 7, 3, 3, 4}), {2, 0, 3, 1, 4});
    const auto part = [&](Index i) { return b.reshape(slice(b, packed, 0, i, i + 1), {2, 3, 7, 4}); };
    const ValueId mixed = b.add(Attention{3, 3, 0.5F}, {part(0), part(1), part(2)});
    x = b.binary(Binary::add, x, project(b, b.reshape(transpose(b, mixed, {0, 2, 1, 3}), {2, 7, 12}), 12));
    const ValueId rows = b.reshape(project(b, b.reshape(norm(x), {14, 12}), 20), {2, 7, 20});
    return b.binary(Binary::add, x, project(b, b.add(Unary{Unary::gelu}, {rows}), 12));
  });
  EXPECT_THAT(checked_operators(graph),
              ElementsAre("normalize", "gemm", "attention", "gemm", "normalize", "gemm", "gemm"));
}

TEST(Transformer, ANormThatAResidualReadsKeepsItsScale) {
  const Graph graph = graph_of({2, 7, 12}, [](Builder& b, ValueId x) {
    x = layer_norm(b, x, -1, 1e-5F, seeded(b, {12}), seeded(b, {12}));
    return b.binary(Binary::add, x, project(b, x, 12));
  });
  EXPECT_THAT(checked_operators(graph), ElementsAre("layer_norm", "gemm"));
}

TEST(Transformer, RepeatedKeysAndValuesAreReadOnce) {
  const Graph graph = graph_of({2, 5, 8}, [](Builder& b, ValueId x) {
    const auto heads = [&](Index count) {
      return transpose(b, b.reshape(project(b, x, count * 4), {2, 5, count, 4}), {0, 2, 1, 3});
    };
    const auto repeated = [&] {
      return b.reshape(broadcast(b, b.reshape(heads(2), {2, 2, 1, 5, 4}), {1, 1, 3, 1, 1}), {2, 6, 5, 4});
    };
    return b.add(Attention{6, 6}, {heads(6), repeated(), repeated()});
  });
  EXPECT_THAT(checked_operators(graph), ElementsAre("gemm", "gemm", "gemm", "attention"));
}

TEST(Transformer, HeadsAreRightAfterAnyMovements) {
  RandomGenerator random(1);
  const auto moved = [&](Builder& b, ValueId x) {
    x = random.one_in(2) ? slice(b, x, 0, 1, 3) : slice(b, x, 0, 3, 0, -2);
    for (Index i = random.between(0, 3); i > 0; --i) {
      x = b.reshape(x, random.pick<Shape>({{2, 3, 4, 6}, {6, 2, 2, 6}, {1, 4, 3, 12}, {3, 8, 2, 3}}));
      x = transpose(b, x, random.pick<Shape>({{0, 2, 1, 3}, {2, 0, 1, 3}, {1, 0, 2, 3}, {0, 1, 3, 2}}));
    }
    return x;
  };
  for (int i = 0; i < 60; ++i) {
    const Shape shape = i % 2 == 0 ? Shape{2, 3, 4, 6} : Shape{2, 4, 18};
    checked_operators(graph_of({4, 12, 6}, [&](Builder& b, ValueId x) {
      const auto heads = [&] { return b.reshape(moved(b, x), shape); };
      return b.add(Attention{3, 3}, {heads(), heads(), heads()});
    }));
  }
}

TEST(Transformer, TokensAndImagesChangePlacesWithoutACopy) {
  const Graph graph = graph_of({2, 12, 5}, [](Builder& b, ValueId x) {
    const ValueId image = b.reshape(transpose(b, x, {0, 2, 1}), {2, 5, 3, 4});
    const ValueId lines = b.reshape(b.add(Conv{6}, {image, seeded(b, {6, 5, 1, 1})}), {2, 6, 12});
    return transpose(b, b.add(Unary{Unary::gelu}, {lines}), {0, 2, 1});
  });
  EXPECT_THAT(checked_operators(graph), ElementsAre("conv"));
  EXPECT_EQ(lower(optimize(graph), find_provider("simd"), 1).steps.size(), 1);
}

TEST(Transformer, AOneDimensionalBlockStaysAnImage) {
  const Graph graph = graph_of({2, 4, 9}, [](Builder& b, ValueId x) {
    const auto layer = [&](ValueId y) {
      y = b.reshape(b.add(Conv{4}, {b.reshape(y, {2, 4, 1, 9}), seeded(b, {4, 4, 1, 1})}), {2, 4, 9});
      return b.per_channel(Binary::multiply, y, Constant::seeded({4}, y, 1));
    };
    x = b.activate(layer(x), Activation::relu());
    return b.activate(b.binary(Binary::add, layer(x), x), Activation::relu());
  });
  EXPECT_THAT(checked_operators(graph), ElementsAre("conv", "conv"));
}

TEST(Transformer, AMatMulTransposesAndBroadcastsItsOwnOperands) {
  const Graph graph = graph_of({2, 3, 4, 5}, [](Builder& b, ValueId x) {
    return matmul(b, transpose_matrices(b, x), transpose_matrices(b, b.input("other", {3, 6, 4})));
  });
  EXPECT_THAT(checked_operators(graph), ElementsAre("matmul"));
}

TEST(Transformer, AMaskForEachKeyIsNotWrittenOutForEachQuery) {
  const Graph graph = graph_of({2, 9, 8}, [](Builder& b, ValueId x) {
    const ValueId seen = b.compare(Compare::less, b.input("keys", {2, 1, 1, 9}), b.scalar_like(x, 0.5F));
    const ValueId for_all = b.binary(Binary::min, b.constant(Constant::filled({9, 1}, DataType::boolean, 1)), seen);
    const ValueId mask = select(b, broadcast(b, for_all, {2, 2, 9, 9}), b.scalar_like(x, 0), b.scalar_like(x, -1e4F));
    return b.add(Attention{2, 2}, {x, x, x, mask});
  });
  EXPECT_THAT(checked_operators(graph), ElementsAre("compare", "binary", "where", "attention"));
  const Graph optimized = optimize(graph);
  EXPECT_EQ(optimized.shape(optimized.nodes.back().inputs[3]), (Shape{2, 1, 1, 9}));
}

TEST(Transformer, AttentionsMemoryGrowsWithTheSequence) {
  const auto arena_bytes = [](Index tokens) {
    const Graph graph = graph_of({1, tokens, 64}, [](Builder& b, ValueId x) {
      return b.add(Attention{2, 2}, {x, x, x});
    });
    return lower(optimize(graph), find_provider("simd"), 2).host_arena_bytes;
  };
  EXPECT_LE(arena_bytes(65536), 64 * arena_bytes(1024));
}

}  // namespace
}  // namespace ridge
