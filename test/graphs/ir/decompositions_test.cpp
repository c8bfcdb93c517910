#include "graphs/ir/decompositions.h"

#include <cmath>
#include <numeric>

#include "graphs/execution/executor.h"
#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "graphs/ir/inspection.h"
#include "graphs/ir/resampling.h"
#include "graphs/passes/optimize.h"
#include "kernels/providers/registry.h"
#include "models/core/model.h"
#include "models/data/seeded_inputs.h"
#include "test/graphs/small_graphs.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/random.h"
#include "test/helpers/sample_graphs.h"

namespace ridge {
namespace {

// On 1, 2, 3, ...
std::vector<float> result_of(const Shape& shape, const Make& make) {
  std::vector<float> input(element_count(shape));
  std::iota(input.begin(), input.end(), 1.0F);
  return run_on(graph_of(shape, make), input);
}

TEST(Decompositions, PadInEveryMode) {
  const auto padded = [](PadMode mode, Index before, Index after) {
    return result_of({4}, [&](Builder& builder, ValueId x) { return pad(builder, x, {before}, {after}, mode, 9); });
  };
  EXPECT_THAT(padded(PadMode::constant, 2, -1), ElementsAre(9, 9, 1, 2, 3));
  EXPECT_THAT(padded(PadMode::reflect, 2, 5), ElementsAre(3, 2, 1, 2, 3, 4, 3, 2, 1, 2, 3));
  EXPECT_THAT(padded(PadMode::symmetric, 2, 1), ElementsAre(2, 1, 1, 2, 3, 4, 4));
  EXPECT_THAT(padded(PadMode::edge, 2, 1), ElementsAre(1, 1, 1, 2, 3, 4, 4));
  EXPECT_THAT(padded(PadMode::wrap, 2, 1), ElementsAre(3, 4, 1, 2, 3, 4, 1));
}

TEST(Decompositions, SliceGatherAndRepeatAsNumPyDoes) {
  EXPECT_THAT(result_of({5}, [](Builder& b, ValueId x) { return slice(b, x, 0, -1, -99, -2); }), ElementsAre(5, 3, 1));
  EXPECT_THAT(result_of({2, 3},
                        [](Builder& b, ValueId x) {
                          return gather(b, x, -1, {2, -3, 0}, {3});
                        }),
              ElementsAre(3, 1, 1, 6, 4, 4));
  EXPECT_THAT(result_of({2, 1},
                        [](Builder& b, ValueId x) {
                          return broadcast(b, x, {2, 1, 2});
                        }),
              ElementsAre(1, 1, 2, 2, 1, 1, 2, 2));
}

using Indexing = std::function<ValueId(Builder&, ValueId x, ValueId indices)>;

// On 1, 2, 3, ..., with indices that are a constant or an input.
std::vector<float> indexed(const Shape& shape, const Tensor& indices, bool computed, const Indexing& index) {
  Builder builder;
  std::vector<Tensor> inputs = {{shape, std::vector<float>(element_count(shape))}};
  std::iota(inputs[0].values.begin(), inputs[0].values.end(), 1.0F);
  if (computed) inputs.push_back(indices);
  const ValueId x = builder.input("x", shape);
  const ValueId places =
      computed ? builder.input("indices", indices.shape, false, indices.type) : builder.constant(Constant(indices));
  builder.output("y", index(builder, x, places));
  return evaluate_on("simd", optimize(builder.finish()), inputs)[0].values;
}

Tensor indices_of(const Shape& shape, const Shape& values) { return Tensor::of_integers(shape, DataType::i32, values); }

TEST(Decompositions, ElementsAndRowsAreGatheredByAnyIndices) {
  const auto elements = [](Index axis) -> Indexing {
    return [axis](Builder& b, ValueId x, ValueId indices) { return gather_elements(b, x, axis, indices); };
  };
  const auto rows = [](Index batch_axes) -> Indexing {
    return [batch_axes](Builder& b, ValueId x, ValueId indices) { return gather_rows(b, x, indices, batch_axes); };
  };
  for (const bool computed : {false, true}) {
    const Tensor square = indices_of({2, 2}, {1, -1, -2, 0});
    EXPECT_THAT(indexed({2, 3}, square, computed, elements(0)), ElementsAre(4, 5, 1, 2));
    EXPECT_THAT(indexed({2, 3}, square, computed, elements(-1)), ElementsAre(2, 3, 5, 4));
    EXPECT_THAT(indexed({2, 3, 2}, square, computed, rows(0)), ElementsAre(11, 12, 1, 2));
    EXPECT_THAT(indexed({2, 3, 2}, square, computed, rows(1)), ElementsAre(4, 9));
    // In the flat tensor, this would be a valid position.
    const Tensor past_its_row = indices_of({1, 2}, {0, 3});
    for (const Indexing& index : {elements(1), rows(0)}) {
      EXPECT_THAT(input_error([&] {
                    indexed({2, 3}, past_its_row, computed, index);
                  }),
                  HasSubstr("index 3 is outside an axis of 3"));
    }
  }
}

TEST(Decompositions, RowsAreScatteredByAnyIndices) {
  const auto scatter = [](Scatter::Kind kind) -> Indexing {
    return [kind](Builder& b, ValueId x, ValueId indices) {
      return scatter_rows(b, x, indices, b.constant(Constant(Tensor{{3}, {10, 20, 30}})), kind);
    };
  };
  const Tensor tuples = indices_of({3, 2}, {1, 0, 0, -1, -1, 0});
  for (const bool computed : {false, true}) {
    EXPECT_THAT(indexed({2, 2}, tuples, computed, scatter(Scatter::replace)), ElementsAre(1, 20, 30, 4));
    EXPECT_THAT(indexed({2, 2}, tuples, computed, scatter(Scatter::add)), ElementsAre(1, 22, 43, 4));
  }
}

TEST(Decompositions, PixelShuffleInBothOrders) {
  const auto shuffled = [](bool blocks_first) {
    return result_of({1, 8, 1, 1}, [&](Builder& b, ValueId x) { return depth_to_space(b, x, 2, blocks_first); });
  };
  EXPECT_THAT(shuffled(true), ElementsAre(1, 3, 5, 7, 2, 4, 6, 8));
  EXPECT_THAT(shuffled(false), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
  for (const bool blocks_first : {false, true}) {
    const std::vector<float> back = result_of({2, 18, 2, 3}, [&](Builder& b, ValueId x) {
      return space_to_depth(b, depth_to_space(b, x, 3, blocks_first), 3, blocks_first);
    });
    EXPECT_TRUE(std::ranges::is_sorted(back));
  }
}

TEST(Decompositions, ReduceMultiplyAndNormalise) {
  EXPECT_THAT(result_of({2, 2, 2},
                        [](Builder& b, ValueId x) {
                          return reduce(b, Reduce::sum, x, {-1, 0}, false);
                        }),
              ElementsAre(14, 22));
  EXPECT_THAT(result_of({2, 1, 2},
                        [](Builder& b, ValueId x) {
                          return matmul(b, x, b.reshape(x, {2, 2}));
                        }),
              ElementsAre(7, 10, 15, 22));
  EXPECT_THAT(result_of({1, 2, 2}, [](Builder& b, ValueId x) { return group_norm(b, x, 2, 0.75F); }),
              near({-0.5, 0.5, -0.5, 0.5}));
  const float lower = -std::log1p(std::exp(1.0F));
  EXPECT_THAT(result_of({2}, [](Builder& b, ValueId x) { return log_softmax(b, x, 0); }), near({lower, lower + 1}));
  // With one feature for each head, a query q weighs the values v and v + 2 as 1 to e^(2 q).
  const auto mix = [](float v, float q) { return v + 2 / (1 + std::exp(-2 * q)); };
  EXPECT_THAT(result_of({1, 2, 2},
                        [](Builder& b, ValueId x) {
                          return b.add(Attention{2, 2, 0.25F}, {x, x, x});
                        }),
              near({mix(1, 0.25), mix(2, 0.5), mix(1, 0.75), mix(2, 1)}));
}

TEST(Decompositions, LayerNormScalesAndShiftsEachLine) {
  const auto normalised = [](Builder& b, ValueId x) {
    const ValueId scale = b.constant(Constant(Tensor{{2}, {2, 4}}));
    return layer_norm(b, x, -1, 0.75F, scale, b.constant(Constant::filled({}, 10)));
  };
  EXPECT_THAT(result_of({2, 2}, normalised), near({9, 12, 9, 12}));
}

TEST(Decompositions, SelectIsUntouchedByTheOtherBranch) {
  const auto root_or_infinity = [](Builder& b, ValueId x) {
    const ValueId root = b.add(Unary{Unary::sqrt}, {b.with_scalar(Binary::subtract, x, 3)});
    const ValueId is_large = b.compare(Compare::greater, x, b.scalar_like(x, 2));
    return select(b, is_large, root, b.scalar_like(x, -HUGE_VALF));
  };
  EXPECT_THAT(result_of({4}, root_or_infinity), ElementsAre(-HUGE_VALF, -HUGE_VALF, 0, 1));
  const auto all_but_two = [](Builder& b, ValueId x) {
    return select(b, b.with_scalar(Binary::subtract, x, 2), x, b.scalar_like(x, 0));
  };
  EXPECT_THAT(result_of({4}, all_but_two), ElementsAre(1, 0, 3, 4));
}

TEST(Decompositions, ACastDropsTheFractionAndWrapsAround) {
  const auto cast_to = [](DataType type, float factor) {
    return result_of({4}, [&](Builder& b, ValueId x) {
      return b.cast(b.cast(b.with_scalar(Binary::multiply, x, factor), DataType::i32), type);
    });
  };
  EXPECT_THAT(cast_to(DataType::i32, -0.75F), ElementsAre(0, -1, -2, -3));
  EXPECT_THAT(cast_to(DataType::u8, 100), ElementsAre(100, 200, 44, 144));
  EXPECT_THAT(cast_to(DataType::i8, 100), ElementsAre(100, -56, 44, -112));
  EXPECT_THAT(cast_to(DataType::boolean, 0.5F), ElementsAre(0, 1, 1, 1));
}

TEST(Decompositions, TheFirstOfEqualExtremesIsChosen) {
  const auto position = [](bool largest) {
    return run_on(graph_of({5}, [&](Builder& b, ValueId x) { return arg_extreme(b, x, -1, largest); }),
                  {2, 7, 1, 7, 1});
  };
  EXPECT_THAT(position(true), ElementsAre(1));
  EXPECT_THAT(position(false), ElementsAre(2));
}

TEST(Decompositions, ResampleWithEachFilter) {
  const auto resampled = [](Index from, const Resize::Axis& axis, const Filter& filter) {
    return result_of({from}, [&](Builder& b, ValueId x) { return resample(b, x, {axis}, filter); });
  };
  EXPECT_THAT(resampled(2, {4, 0.5}, {Filter::nearest}), ElementsAre(1, 1, 2, 2));
  EXPECT_THAT(resampled(2, Resize::half_pixel(2, 4), {Filter::linear}), near({1, 1.25, 1.75, 2}));
  EXPECT_THAT(resampled(3, {2, 1.5}, {Filter::area}), near({4.0F / 3, 8.0F / 3}));
  // Halfway, the cubic weights are -3/32, 19/32, 19/32 and -3/32.
  EXPECT_THAT(resampled(4, {3, 1, 0.5}, {Filter::cubic}), near({45.0F / 32, 2.5, 115.0F / 32}));
  EXPECT_THAT(resampled(4, Resize::half_pixel(4, 2), {.exclude_outside = true, .antialias_scale = {2}}),
              near({12.0F / 7, 23.0F / 7}));
}

TEST(Decompositions, NearestIndicesAreAResizeOnlyWhereTheyAreAffine) {
  const auto halving = [](const std::vector<float>& positions) -> Make {
    return [=](Builder& b, ValueId x) {
      return resample_nearest(b, x, {{{4, 2}, [&](Index output) { return positions[output]; }}});
    };
  };
  const Shape row = {1, 1, 1, 8};
  EXPECT_THAT(result_of(row, halving({0, 1, 3, 5})), ElementsAre(1, 2, 4, 6));
  EXPECT_EQ(op_name(graph_of(row, halving({0, 1, 3, 5})).nodes.at(0).op), Resize::kName);
  EXPECT_THAT(result_of(row, halving({-1, 1, 4, 9})), ElementsAre(1, 2, 5, 8));
}

TEST(Decompositions, AQuantisedRangeJoinsTheClampBeforeIt) {
  const Graph graph = graph_of({4}, [](Builder& b, ValueId x) {
    const ValueId lowered = b.activate(b.with_scalar(Binary::subtract, x, 2), Activation::relu());
    return quantize(b, lowered, {{0.5F}, {2}, 0, 5});
  });
  EXPECT_THAT(run_on(graph, {1, 2, 3, 4}), ElementsAre(0, 0, 1, 1.5));
  EXPECT_EQ(optimize(graph).nodes.size(), 1U);
}

TEST(Decompositions, OnlyWhatFollowsFromConstantsIsKnown) {
  Builder builder;
  const ValueId two = builder.constant(Constant::filled({1}, 2));
  ValueId sum = two;
  for (int i = 0; i < 20'000; ++i) sum = builder.binary(Binary::add, sum, two);
  EXPECT_THAT(builder.as_constant(sum).value().values(), ElementsAre(40'002));
  EXPECT_FALSE(builder.as_constant(builder.binary(Binary::add, sum, builder.input("x", {1}))));
  EXPECT_FALSE(builder.as_constant(builder.binary(Binary::add, sum, builder.constant(Constant(Shape{1})))));
}

TEST(Decompositions, TheEndsOfAChannelsLastModelCostNoCopy) {
  const Graph graph = graph_of({1, 2, 2, 3}, [](Builder& b, ValueId x) {
    return transpose(b, b.add(Pool{Pool::max, {Slide{2}, Slide{}}}, {transpose(b, x, {0, 3, 1, 2})}), {0, 2, 3, 1});
  });
  EXPECT_EQ(lower(graph, find_provider("simd"), 1).steps.size(), 1U);
  EXPECT_THAT(run_on(graph, {1, 2, 3, 4, 5, 6, 0, 0, 9, 9, 0, 0}), ElementsAre(1, 2, 9, 9, 5, 6));
}

TEST(Deconvolution, SpreadsEachInputOverItsWindow) {
  const Deconv deconv{1, {Slide{}, Slide{3, 2, 1, 1, 0}}, 1, {0, 1}};
  const Parameters parameters{Constant(Tensor{{3}, {1, 10, 100}}), Constant::filled({1}, 0.5F)};
  EXPECT_THAT(result_of({1, 1, 1, 2}, [&](Builder& b, ValueId x) { return b.add(deconv, {x}, parameters); }),
              ElementsAre(10.5, 102.5, 20.5, 200.5, 0.5));
}

TEST(Deconvolution, IsTheSameAsAConvolutionOfItsPhases) {
  RandomGenerator random(1);
  for (int i = 0; i < 300; ++i) {
    const Index groups = random.pick<Index>({1, 1, 2, 3});
    const Shape input = {random.between(1, 2), groups * random.between(1, 3), random.between(1, 6),
                         random.between(1, 6)};
    Deconv deconv{groups * random.between(1, 3), {}, groups, {random.between(0, 3), random.between(0, 1)}};
    for (const int axis : {0, 1}) {
      Slide& slide = deconv.window[axis];
      slide = {random.between(1, 5), random.between(1, 4), random.pick<Index>({1, 1, 2, 3})};
      const Index spare = (input[2 + axis] - 1) * slide.stride + slide.span() - 1;
      slide.pad_before = random.between(0, spare);
      slide.pad_after = random.between(0, spare - slide.pad_before);
    }
    const Graph graph = graph_of(input, [&](Builder& b, ValueId x) {
      const Constant each = Constant::seeded({deconv.channels}, 2, 1);
      x = b.add(deconv, {x}, {Constant::seeded(deconv.weight_shape(input), 1, 1), each});
      return b.per_channel(Binary::multiply, x, each);
    });
    const Tensor expected = evaluate(graph, find_provider("reference"), 1, seeded_inputs(graph))[0];
    EXPECT_LT(relative_error(run_on(graph, seeded_inputs(graph)[0].values), expected.values), 1e-5)
        << graph_text(graph);
    for (const Step& step : lower(optimize(graph), find_provider("simd"), 1).steps)
      EXPECT_EQ(step.provider->name, "simd");
  }
}

}  // namespace
}  // namespace ridge
