#include "graphs/precision/precision.h"

#include <cmath>

#include "bench/validation/network_check.h"
#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "graphs/ir/builder.h"
#include "graphs/passes/optimize.h"
#include "graphs/precision/calibration.h"
#include "kernels/core/f32_fallback.h"
#include "kernels/providers/registry.h"
#include "models/data/seeded_inputs.h"
#include "models/loading.h"
#include "support/numeric/distance.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/sample_graphs.h"

namespace ridge {
namespace {

Graph lowered_to(Precision precision, const Graph& graph) {
  return in_precision(graph, precision, ranges_on(graph, seeded_inputs(graph)));
}

TEST(Precisions, EachOperatorAgreesWithReferenceOnEachProvider) {
  for (const SampleModel& sample : sample_models(2)) {
    const std::vector<Tensor> inputs = seeded_inputs(sample.model.graph);
    for (const Precision precision : {Precision::f16, Precision::bf16, Precision::int8}) {
      const Graph graph = lowered_to(precision, sample.model.graph);
      const std::vector<Tensor> expected = evaluate(graph, find_provider("reference"), 1, inputs);
      for (const std::string& name : available_providers()) {
        const Provider& provider = find_provider(name);
        if (provider.has_device() || std::ranges::count(provider.precisions, precision) == 0) continue;
        const AccuracyCheck found =
            check_accuracy(evaluate(optimize(graph), provider, 2, inputs), expected, {}, precision);
        EXPECT_TRUE(found.holds()) << sample.name << " on " << name << ": " << found.text();
      }
    }
  }
}

TEST(Precisions, Bf16RoundsTensorsAndWeightsToEvenButNotTheBias) {
  constexpr float kUlp = 0x1p-7F;
  Builder builder;
  builder.output("y", builder.add(Gemm{1}, {builder.input("x", {3, 1})},
                                  {Constant::filled({1, 1}, 1 + kUlp / 2), Constant::filled({1}, -1 - kUlp / 4)}));
  const Graph graph = in_precision(builder.finish(), Precision::bf16, {});
  const Tensor x{{3, 1}, {1 + kUlp / 2, 1 + 3 * kUlp / 2, 1e30F}};
  for (const char* provider : {"reference", "simd"}) {
    EXPECT_THAT(evaluate(graph, find_provider(provider), 1, {x})[0].values,
                ElementsAre(-kUlp / 4, 7 * kUlp / 4, x.as(DataType::bf16).values[2]))
        << provider;
  }
}

TEST(Precisions, TheQuantiserLeavesOtherLayersWithWeightsInF32) {
  Builder builder;
  const Conv conv{2};
  const ValueId x =
      builder.add(DynamicConv{conv}, {builder.input("x", {1, 2, 4, 4})}, {Constant::seeded({2, 2, 1, 1}, 1, 1)});
  builder.output("y", builder.add(Deconv{2}, {x}, {Constant::seeded({2, 2, 1, 1}, 2, 1)}));
  const Graph graph = fold_for_quantizing(builder.finish());
  EXPECT_FALSE(has_dynamic_layers(graph));
  EXPECT_THAT(quantizable_layers(graph), ElementsAre(&graph.nodes.at(0)));
}

TEST(Precisions, ActivationsStayInt8BetweenLayers) {
  for (const char* name : {"squeezenet", "mobilenet_v2", "resnet18", "shufflenet"}) {
    const Graph graph = lowered_to(Precision::int8, load_model(name, {.sizes = {.image = {{64, 64}}}}).graph);
    const Plan plan = lower(optimize(graph), find_provider("simd"), 1);
    const auto computes_in_f32 = [](const Step& step) {
      return step.problem.precision != Precision::int8 || step.kernel->traits().remark == kF32Arithmetic;
    };
    // The input's layout, and the last pooling and softmax.
    EXPECT_LE(std::ranges::count_if(plan.steps, computes_in_f32), 3) << name;
    EXPECT_LE(std::ranges::count_if(plan.steps, [](const Step& step) { return is_reencoding(step.problem); }), 2)
        << name;
  }
}

TEST(Calibration, ClipsAnOutlierOnlyWhereAsked) {
  Builder builder;
  const ValueId x = builder.input("x", {1, 1, 400, 400});
  builder.output("y", builder.add(Conv{1}, {x}, {Constant::filled({1, 1, 1, 1}, 1)}));
  const Graph graph = fold_for_quantizing(builder.finish());
  Tensor input = seeded_inputs(graph)[0];
  input.values[0] = 100;
  const Samples samples{1, [&](Index) { return std::vector{input}; }};
  EXPECT_EQ(calibrate(graph, samples, Calibration::minmax, 1)[x][1], 100);
  for (const Calibration method : {Calibration::percentile, Calibration::kl}) {
    const Ranges ranges = calibrate(graph, samples, method, 1);
    EXPECT_GT(ranges[x][1], 0.9);
    EXPECT_LT(ranges[x][1], 20);
    EXPECT_LT(ranges[x][0], -0.9);
    EXPECT_EQ(ranges[graph.outputs[0].value][1], 100);
  }
  input.values[0] = NAN;
  EXPECT_THAT(input_error([&] { calibrate(graph, samples, Calibration::minmax, 1); }), HasSubstr("finite"));
}

ValueId convolve(Builder& builder, ValueId x, float bias = 0) {
  return builder.add(Conv{4}, {x}, {Constant::seeded({4, 4, 1, 1}, x + 50, 0.5F), Constant::filled({4}, bias)});
}

TEST(Calibration, LeavesOutPaddingThatAMaxPoolingNeverSelects) {
  for (const float filler : {-1e4F, std::numeric_limits<float>::lowest(), -HUGE_VALF}) {
    Builder builder;
    ValueId x = convolve(builder, builder.input("x", {1, 4, 8, 8}));
    x = builder.add(Pad{{0, 0, 1, 1}, {0, 0, 1, 1}, filler}, {x});
    builder.output("y", convolve(builder, builder.add(Pool{Pool::max, {Slide{3}, Slide{3}}}, {x})));
    const Graph graph = builder.finish();
    const auto outputs = [&](const Graph& one) {
      return evaluate(optimize(one), find_provider("simd"), 1, seeded_inputs(graph))[0].values;
    };
    EXPECT_LT(relative_error(outputs(lowered_to(Precision::int8, graph)), outputs(graph)), 0.03) << filler;
  }
}

TEST(Calibration, GivesATensorThatIsAlwaysZeroAScaleThatLibrariesTake) {
  for (const bool added : {false, true}) {
    Builder builder;
    const ValueId x = builder.input("x", {1, 4, 8, 8});
    const ValueId negative = convolve(builder, x, -100);
    const ValueId dead =
        builder.activate(added ? builder.binary(Binary::add, negative, x) : negative, Activation::relu());
    builder.output("y", convolve(builder, dead, 1));
    const Graph graph = optimize(lowered_to(Precision::int8, builder.finish()));
    for (const Node& node : graph.nodes) {
      const Parameters parameters = graph.parameters(node);
      const float weight_scale = has_weights(node.op) ? std::ranges::max(parameters.quantization.value().scales) : 1;
      for (const ValueId input : node.value_inputs()) {
        EXPECT_LT(graph.values[input].encoding().scale * weight_scale / graph.values[node.output()].encoding().scale,
                  256);
      }
    }
  }
}

}  // namespace
}  // namespace ridge
