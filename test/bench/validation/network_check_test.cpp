#include "bench/validation/network_check.h"

#include <cmath>

#include "graphs/ir/builder.h"
#include "graphs/ir/decompositions.h"
#include "graphs/passes/decompose.h"
#include "graphs/passes/optimize.h"
#include "graphs/precision/calibration.h"
#include "kernels/providers/registry.h"
#include "models/data/seeded_inputs.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

TEST(NetworkCheck, ASoftmaxOverOneClassMayRoundButNotBeWrong) {
  const Tensor ones{{1, 1, 2}, {1, 1}};
  const auto error_of = [&](float probability) {
    return check_accuracy({{ones.shape, {1, probability}}}, {ones, ones}, {{Softmax{1}, 0, 1}}).error;
  };
  EXPECT_LT(error_of(0.9999999F), 1e-6);
  EXPECT_GT(error_of(0.99F), kNetworkTolerance);
}

TEST(NetworkCheck, F16RoundsFoldedWeightsAndRefusesAnOverflow) {
  const TemporaryFolder folder;
  const ScopedVariable cache("RIDGE_CACHE_DIR", folder.path());
  const auto scaled_convolution = [](float weight, float scale) {
    Builder builder;
    const ValueId y =
        builder.add(Conv{1}, {builder.input("x", {1, 1, 4, 4})}, {Constant::filled({1, 1, 1, 1}, weight)});
    builder.output("y", builder.per_channel(Binary::multiply, y, Constant::filled({1}, scale)));
    return builder.finish();
  };
  const Graph tame = scaled_convolution(1e6, 1e-6);
  EXPECT_LT(relative_error(reference_outputs(tame, Precision::f16)[0].values, seeded_inputs(tame)[0].values), 1e-3);
  EXPECT_THROW(reference_outputs(scaled_convolution(1e3, 1e3), Precision::f16), Overflow);
}

TEST(NetworkCheck, F16KeepsTheSquaresOfANormInF32) {
  const TemporaryFolder folder;
  const ScopedVariable cache("RIDGE_CACHE_DIR", folder.path());
  for (const bool whole : {true, false}) {
    Builder builder;
    const ValueId x = builder.with_scalar(Binary::multiply, builder.input("x", {2, 8}), 1000);
    builder.output("y", builder.add(RmsNorm{1}, {x, builder.constant(Constant::filled({1, 8}, 2))}));
    const Graph graph = whole ? builder.finish() : decompose_composites(builder.finish());
    const Tensor in_f32 = reference_outputs(graph)[0];
    EXPECT_LT(relative_error(reference_outputs(graph, Precision::f16)[0].values, in_f32.values), 2e-3);
    for (const Provider& provider : providers()) {
      if (!provider.available() || std::ranges::count(provider.precisions, Precision::f16) == 0 ||
          provider.has_device())
        continue;
      const Tensor y =
          evaluate(optimize(in_precision(graph, Precision::f16, {})), provider, 1, seeded_inputs(graph))[0];
      EXPECT_LT(relative_error(y.values, in_f32.values), 2e-3) << provider.name;
    }
  }
}

TEST(NetworkCheck, F16LeavesIntegersThatAreCastToFloatsExact) {
  Builder builder;
  builder.output("y",
                 builder.flatten(builder.cast(builder.input("x", {1, 1, 2}, false, DataType::i64), DataType::f32)));
  const Tensor x = Tensor::of_integers({1, 1, 2}, DataType::i64, Shape{2049, 70000});
  EXPECT_THAT(evaluate(in_precision(builder.finish(), Precision::f16, {}), find_provider("simd"), 1, {x})[0].values,
              ElementsAre(2049, 70000));
}

ValueId convolve(Builder& builder, ValueId x, Index channels, float spread = 0.5F, float bias = 0) {
  const Shape weights = {channels, builder.shape(x)[1], 1, 1};
  return builder.add(Conv{channels}, {x},
                     {Constant::seeded(weights, 100 + x + channels, spread), Constant::filled({channels}, bias)});
}

// Of 1,000 classes, for a batch of 3.
Graph classifier(bool with_softmax) {
  Builder builder;
  const ValueId hidden = builder.activate(convolve(builder, builder.input("x", {3, 16, 1, 1}), 32), Activation::relu());
  const ValueId logits = builder.flatten(convolve(builder, hidden, 1000));
  builder.output("y", with_softmax ? builder.add(Softmax{1}, {logits}) : logits);
  return builder.finish();
}

// Four channels of boxes, up to about 1,280, and then six of scores.
Graph detector(bool flattened) {
  Builder builder;
  const ValueId x = builder.input("x", {3, 8, 8, 8});
  ValueId boxes = builder.with_scalar(Binary::multiply, convolve(builder, x, 4), 640);
  ValueId scores = builder.activate(convolve(builder, x, 6), {Activation::sigmoid});
  if (flattened) {
    boxes = builder.flatten(boxes);
    scores = builder.flatten(scores);
  }
  builder.output("y", builder.add(Concat{1}, {boxes, scores}));
  return builder.finish();
}

class Check : public testing::TestWithParam<Precision> {
 protected:
  using Fault = std::function<void(Tensor&)>;

  // Whether simd's outputs pass, once the fault is in the first. Without its logits, it stands for a framework.
  static bool passes(const Graph& source, const Fault& fault, bool gives_logits = true) {
    const CheckedModel checked = with_logits({source});
    const Graph& graph = checked.model.graph;
    const std::vector<Tensor> inputs = seeded_inputs(graph);
    const Ranges ranges = ranges_on(graph, inputs);
    std::vector<Tensor> actual =
        evaluate(optimize(in_precision(graph, GetParam(), ranges)), find_provider("simd"), 1, inputs);
    if (!gives_logits) actual.resize(source.outputs.size());
    fault(actual[0]);
    return check_outputs(checked, inputs, actual, reference_outputs(graph, GetParam(), ranges), GetParam(),
                         reference_outputs(graph))
        .holds();
  }

  // Whether these values pass as the only output, whose type they are given.
  static bool passes_with(const Graph& graph, const Tensor& input, const std::vector<std::int64_t>& integers) {
    const std::vector<Tensor> expected = evaluate(graph, find_provider("reference"), 1, {input});
    const Tensor actual = Tensor::of_integers(expected[0].shape, DataType::i64, integers).as(expected[0].type);
    return check_outputs(with_logits({graph}), {input}, {actual}, expected, GetParam(), {}).holds();
  }

  // Applies `change` to the values at some indices of an axis.
  static Fault along(std::size_t axis, Range indices, float (*change)(float)) {
    return [=](Tensor& tensor) {
      const Index stride = element_count(std::span(tensor.shape).subspan(axis + 1));
      for (Index i = 0; i < std::ssize(tensor.values); ++i) {
        if (indices.contains(i / stride % tensor.shape[axis])) tensor.values[i] = change(tensor.values[i]);
      }
    };
  }

  static void no_fault(Tensor& /*tensor*/) {}
  static float larger(float value) { return 1.1F * value; }
  static float zero(float /*value*/) { return 0; }
  static void repeat_first_item(Tensor& tensor) {
    const Index size = std::ssize(tensor.values) / tensor.shape[0];
    std::copy_n(tensor.values.begin(), size, tensor.values.end() - size);
  }

  TemporaryFolder folder_;
  ScopedVariable cache_{"RIDGE_CACHE_DIR", folder_.path()};
};

TEST_P(Check, SeesScaleOneClassAndOneItemWithOrWithoutASoftmax) {
  for (const auto& [with_softmax, gives_logits] : {std::pair(false, true), {true, true}, {true, false}}) {
    SCOPED_TRACE(testing::Message() << "softmax " << with_softmax << ", logits " << gives_logits);
    const Graph graph = classifier(with_softmax);
    EXPECT_TRUE(passes(graph, no_fault, gives_logits));
    EXPECT_FALSE(passes(graph, along(0, {0, 3}, larger), gives_logits));
    EXPECT_FALSE(passes(graph, along(0, {1, 2}, larger), gives_logits));
    EXPECT_FALSE(passes(graph, repeat_first_item, gives_logits));
    for (const Index wrong : {0, 517, 999}) {
      EXPECT_FALSE(passes(graph, along(1, {wrong, wrong + 1}, zero), gives_logits)) << wrong;
    }
  }
}

TEST_P(Check, SeesScoresBesideBoxes) {
  for (const Index area : {1, 64}) {
    const Graph graph = detector(area > 1);
    EXPECT_TRUE(passes(graph, no_fault));
    EXPECT_FALSE(passes(graph, along(1, {7 * area, 7 * area + 1}, [](float score) { return score + 0.56F; })));
    EXPECT_FALSE(passes(graph, along(1, {4 * area, 10 * area}, larger)));
    EXPECT_FALSE(passes(graph, repeat_first_item));
  }
}

TEST_P(Check, SeesASmallChannelBesideALargeOne) {
  Builder builder;
  // The activation keeps the factors from being folded into the weights, and so from sharing one int8 scale.
  const ValueId y = builder.activate(convolve(builder, builder.input("x", {1, 8, 8, 8}), 3), {Activation::leaky, 0.5F});
  builder.output("y", builder.per_channel(Binary::multiply, y, Constant(Tensor{{3}, {3000, 1, 1}})));
  const Graph graph = builder.finish();
  EXPECT_TRUE(passes(graph, no_fault));
  EXPECT_FALSE(passes(graph, along(1, {2, 3}, zero)));
}

TEST_P(Check, AllowsRoughScoresThatAreAllTinyButNotOtherTinyValues) {
  Builder scores;
  scores.output(
      "y", scores.activate(convolve(scores, scores.input("x", {1, 3, 8, 8}), 4, 0.5F, -11), {Activation::sigmoid}));
  const Graph graph = scores.finish();
  EXPECT_TRUE(passes(graph, along(0, {0, 1}, [](float score) { return score + 2e-7F; })));
  EXPECT_FALSE(passes(graph, along(1, {2, 3}, [](float score) { return score + 1e-3F; })));

  Builder linear;
  linear.output("y", convolve(linear, linear.input("x", {1, 3, 8, 8}), 4, 1e-4F));
  EXPECT_FALSE(passes(linear.finish(), along(0, {0, 1}, larger)));
}

TEST_P(Check, SeesTheLastDigitOfAnInteger) {
  Builder builder;
  builder.output("y", builder.with_scalar(Binary::add, builder.input("x", {2}, false, DataType::i64), 1));
  const Graph graph = builder.finish();
  const Tensor x = Tensor::of_integers({2}, DataType::i64, std::vector<std::int64_t>{7, 1'000'000'000'000'000'000});
  EXPECT_TRUE(passes_with(graph, x, {8, 1'000'000'000'000'000'001}));
  EXPECT_FALSE(passes_with(graph, x, {8, 1'000'000'000'000'000'002}));
  EXPECT_FALSE(passes_with(graph, x, {8, 1'000'000'000'000'000'000}));
  EXPECT_EQ(perturbed({x}, GetParam())[0].values, x.values);
}

TEST_P(Check, LetsAnArgMaxFlipOnlyAtANearTie) {
  const Tensor x{{2, 3}, {0.3F, 0.3000001F, 0.1F, 0.1F, 0.7F, 0.2F}};
  for (const DataType type : {DataType::i64, DataType::f32}) {
    Builder builder;
    builder.output("y", builder.cast(arg_extreme(builder, builder.input("x", x.shape), 1, true), type));
    const Graph graph = builder.finish();
    EXPECT_TRUE(passes_with(graph, x, {1, 1}));
    EXPECT_TRUE(passes_with(graph, x, {0, 1}));
    EXPECT_FALSE(passes_with(graph, x, {2, 1}));
    EXPECT_FALSE(passes_with(graph, x, {0, 2}));
  }
}

TEST_P(Check, LetsAnArgMaxFlipBetweenSaturatedScores) {
  const Tensor x{{1, 3}, {30, 40, -2}};
  Builder builder;
  builder.output("y",
                 arg_extreme(builder, builder.activate(builder.input("x", x.shape), {Activation::sigmoid}), 1, true));
  const Graph graph = builder.finish();
  EXPECT_TRUE(passes_with(graph, x, {1}));
  EXPECT_FALSE(passes_with(graph, x, {2}));
}

TEST_P(Check, LetsAThresholdFlipOnlyAtANearTieThoughTheInputIsBytes) {
  Builder builder;
  const ValueId pixels = builder.cast(builder.input("x", {2}, false, DataType::u8), DataType::f32);
  const ValueId scaled = builder.with_scalar(Binary::multiply, pixels, 0.1F);
  builder.output("y", builder.compare(Compare::greater, scaled, builder.scalar_like(scaled, 0.3F)));
  const Graph graph = builder.finish();
  const Tensor x = Tensor{{2}, {3, 9}}.as(DataType::u8);
  EXPECT_TRUE(passes_with(graph, x, {0, 1}));
  EXPECT_TRUE(passes_with(graph, x, {1, 1}));
  EXPECT_FALSE(passes_with(graph, x, {1, 0}));
}

TEST_P(Check, PassesTheClassesOfASegmentationButNotOthers) {
  Builder builder;
  const ValueId hidden =
      builder.activate(convolve(builder, builder.input("x", {1, 8, 32, 32}), 16), Activation::relu());
  builder.output("y", arg_extreme(builder, convolve(builder, hidden, 5), 1, true));
  const Graph graph = builder.finish();
  EXPECT_TRUE(passes(graph, no_fault));
  EXPECT_FALSE(passes(graph, [](Tensor& classes) {
    std::vector<std::int64_t> next = classes.integers;
    for (std::int64_t& one : next) one = (one + 1) % 5;
    classes = Tensor::of_integers(classes.shape, classes.type, next);
  }));
}

// From two coordinates and two logits for each of six anchors, the three best rows of coordinates, score and class.
Graph selecting_detector() {
  Builder builder;
  const ValueId x = builder.input("x", {6, 4});
  const ValueId head = builder.add(
      Concat{1}, {slice(builder, x, 1, 0, 2), builder.activate(slice(builder, x, 1, 2, 4), {Activation::sigmoid})});
  const ValueId scores = slice(builder, head, 1, 2, 4);
  const ValueId anchors = builder.add_node(TopK{0, 3}, {reduce(builder, Reduce::max, scores, {1}, false)})[1];
  const std::vector<ValueId> best =
      builder.add_node(TopK{0, 3}, {builder.reshape(gather_at(builder, scores, 0, anchors), {6})});
  const ValueId ranks = builder.with_scalar(Binary::divide, best[1], 2);
  const ValueId classes = builder.binary(Binary::subtract, best[1], builder.with_scalar(Binary::multiply, ranks, 2));
  const ValueId boxes = gather_at(builder, slice(builder, head, 1, 0, 2), 0, gather_at(builder, anchors, 0, ranks));
  builder.output("y", builder.add(Concat{1}, {boxes, builder.reshape(best[0], {3, 1}),
                                              builder.reshape(builder.cast(classes, DataType::f32), {3, 1})}));
  return builder.finish();
}

TEST_P(Check, LetsSelectedRowsChangeOnlyAtANearTie) {
  const CheckedModel checked = with_logits({selecting_detector()});
  const std::vector<Tensor> inputs = {{{6, 4}, {100, -50,  2, -3, 200, -100, 1,  -3, 300, -150, -3, 1.000001F,
                                                400, -200, 1, -3, 500, -250, -2, -3, 600, -300, -4, -4}}};
  const auto outputs = [&](const std::vector<Tensor>& given) {
    return evaluate(checked.model.graph, find_provider("reference"), 1, given);
  };
  using Row = std::vector<float>;
  const auto accepts = [&](const std::vector<Row>& rows) {
    Tensor actual{{3, 4}};
    for (const Row& row : rows) actual.values.insert(actual.values.end(), row.begin(), row.end());
    return check_outputs(checked, inputs, {actual}, outputs(inputs), GetParam(), outputs(perturbed(inputs, GetParam())))
        .holds();
  };
  const float tie = 0.7310586F;
  const Row first = {100, -50, 0.8807971F, 0};
  const std::vector<Row> tied = {{300, -150, tie, 1}, {200, -100, tie, 0}, {400, -200, tie, 0}};
  EXPECT_TRUE(accepts({first, tied[0], tied[1]}));
  EXPECT_TRUE(accepts({first, tied[1], tied[0]}));
  EXPECT_TRUE(accepts({first, tied[2], tied[1]}));
  EXPECT_FALSE(accepts({tied[0], first, tied[1]}));
  EXPECT_FALSE(accepts({first, tied[1], tied[1]}));
  EXPECT_FALSE(accepts({first, tied[0], {500, -250, 0.1192029F, 0}}));
  EXPECT_FALSE(accepts({first, tied[0], {250, -100, tie, 0}}));
  EXPECT_FALSE(accepts({first, tied[0], {200, -100, tie / 2, 0}}));
  EXPECT_FALSE(accepts({first, tied[0], {200, -100, tie, 1}}));
}

INSTANTIATE_TEST_SUITE_P(AtEachPrecision, Check, testing::ValuesIn(all_precisions()),
                         [](const auto& test) { return std::string(precision_name(test.param)); });

TEST(NetworkCheck, AllowsForScoresThatTheLastBitsOfHugeLogitsMove) {
  Builder builder;
  const ValueId x = builder.with_scalar(Binary::multiply, builder.input("x", {1, 1, 64, 64}), 1e4);
  const ValueId fraction = builder.add(Unary{Unary::sin}, {x});
  builder.output("y", builder.add(Concat{1}, {x, builder.activate(fraction, {Activation::sigmoid})}));
  const CheckedModel checked = with_logits({builder.finish()});
  std::vector<Tensor> inputs = seeded_inputs(checked.model.graph);
  const auto outputs = [&] { return evaluate(checked.model.graph, find_provider("reference"), 1, inputs); };
  const std::vector<Tensor> expected = outputs();
  for (float& value : inputs[0].values) value *= 1 + 2e-6F;
  const std::vector<Tensor> actual = outputs();
  EXPECT_FALSE(check_accuracy(actual, expected, {}, Precision::f32, find_output_parts(checked.model.graph)).holds());
  EXPECT_TRUE(check_outputs(checked, seeded_inputs(checked.model.graph), actual, expected, Precision::f32, {}).holds());
}

TEST(NetworkCheck, LetsDynamicInt8StrayAsFarAsAnotherRoundingWould) {
  const Tensor expected = seeded_tensor({4096}, 1);
  const auto with_noise = [&](std::uint64_t seed, float share) {
    Tensor noisy = seeded_tensor(expected.shape, seed);
    for (std::size_t i = 0; i < noisy.values.size(); ++i)
      noisy.values[i] = expected.values[i] + share * noisy.values[i];
    return noisy;
  };
  const auto passes = [&](float share, bool is_dynamic) {
    return check_accuracy({with_noise(2, share)}, {expected}, {}, Precision::int8, {}, {with_noise(3, 0.16F)},
                          is_dynamic)
        .holds();
  };
  EXPECT_TRUE(passes(0.17F, true));
  EXPECT_FALSE(passes(0.17F, false));
  EXPECT_FALSE(passes(0.3F, true));
}

TEST(NetworkCheck, AllowsForProbabilitiesThatAreStoredInInt8) {
  Graph graph = classifier(true);
  graph.values[graph.outputs[0].value].quantization = {{1.0F / 256}, {-128}};
  graph.values[graph.outputs[0].value].type = DataType::qint8;
  const CheckedModel checked = with_logits({graph});
  const std::vector<Tensor> expected =
      evaluate(checked.model.graph, find_provider("reference"), 1, seeded_inputs(graph));
  std::vector<Tensor> actual = {expected[0]};
  EXPECT_TRUE(check_accuracy(actual, expected, checked.softmaxes, Precision::int8).holds());
  *std::ranges::min_element(actual[0].values) = 0.5F;
  EXPECT_FALSE(check_accuracy(actual, expected, checked.softmaxes, Precision::int8).holds());
}

TEST(NetworkCheck, FollowsPartsThroughATransposition) {
  Builder builder;
  const ValueId x = builder.input("x", {1, 1, 2});
  const ValueId joined = builder.add(Concat{1}, {x, builder.activate(x, {Activation::sigmoid})});
  builder.output("y", builder.flatten(builder.add(Transpose{{0, 2, 1}}, {joined})));
  const OutputParts found = find_output_parts(builder.finish())[0];
  EXPECT_THAT(found.part_of, ElementsAre(0, 1, 0, 1));
  EXPECT_FALSE(found.parts.at(0).probabilities);
  EXPECT_TRUE(found.parts.at(1).probabilities);
}

TEST(NetworkCheck, FollowsPartsThroughAGatherAndACast) {
  Builder builder;
  const ValueId x = builder.input("x", {1, 2});
  const ValueId joined = builder.add(Concat{1}, {x, builder.activate(x, {Activation::sigmoid})});
  builder.output("y", builder.cast(gather(builder, joined, 1, {3, 0, 2}, {3}), DataType::f16));
  const OutputParts found = find_output_parts(builder.finish())[0];
  EXPECT_THAT(found.part_of, ElementsAre(0, 1, 0));
  EXPECT_TRUE(found.parts.at(0).probabilities);
  EXPECT_FALSE(found.parts.at(1).probabilities);
}

TEST(NetworkCheck, CachesIntegersOnlyIfF32HoldsThem) {
  for (const std::int64_t last : {5, 16'777'217}) {
    const TemporaryFolder folder;
    const ScopedVariable cache("RIDGE_CACHE_DIR", folder.path());
    Builder builder;
    const ValueId zero = builder.with_scalar(Binary::multiply, builder.input("x", {1}, false, DataType::i64), 0);
    builder.output("y", builder.binary(Binary::add, zero, builder.constant(Constant::indices({last}))));
    const Graph graph = builder.finish();
    for (int run = 0; run < 2; ++run) EXPECT_THAT(reference_outputs(graph)[0].integers, ElementsAre(last));
    EXPECT_EQ(std::filesystem::exists(folder.path("reference-v1")), last == 5);
  }
}

TEST(NetworkCheck, ReferenceRoundsAsAnEngineWithoutZeroPointsDoes) {
  const TemporaryFolder folder;
  const ScopedVariable cache("RIDGE_CACHE_DIR", folder.path());
  Builder builder;
  const ValueId x = builder.input("x", {1, 1, 8, 8});
  const ValueId y = builder.add(Conv{1}, {x}, {Constant::filled({1, 1, 1, 1}, 1)});
  builder.output("y", y);
  Graph graph = builder.finish();
  graph.values[x].quantization = graph.values[y].quantization = {{0.1F}, {-100}};
  graph.values[graph.nodes[0].weight_inputs()[0]].quantization = {{1}, {0}};
  const float step = 0.1F * (127 + 100) / 127;
  std::vector<float> expected = seeded_inputs(graph)[0].values;
  for (float& value : expected) value = step * std::nearbyint(value / step);
  EXPECT_THAT(reference_outputs(graph, Precision::int8, {}, {.symmetric = true})[0].values, near(expected));
}

}  // namespace
}  // namespace ridge
