#include "graphs/precision/precision.h"

#include <cmath>

#include "bench/network_check.h"
#include "graphs/builder.h"
#include "graphs/lowering.h"
#include "graphs/passes/passes.h"
#include "graphs/precision/calibration.h"
#include "kernels/trial.h"
#include "kernels/widened.h"
#include "support/distance.h"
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
    for (const Precision precision : {Precision::f16, Precision::int8}) {
      const Graph graph = lowered_to(precision, sample.model.graph);
      const std::vector<Tensor> expected = evaluate(graph, find_provider("reference"), 1, inputs);
      for (const std::string& name : available_providers()) {
        const Provider& provider = find_provider(name);
        if (provider.has_device() || std::ranges::count(provider.precisions, precision) == 0) continue;
        const Agreement found = agreement(evaluate(optimize(graph), provider, 2, inputs), expected, {}, precision);
        EXPECT_TRUE(found.holds()) << sample.name << " on " << name << ": " << found.text();
      }
    }
  }
}

TEST(Precisions, ActivationsStayInt8BetweenLayers) {
  for (const char* name : {"squeezenet", "mobilenet_v2", "resnet18", "shufflenet"}) {
    const Graph graph = lowered_to(Precision::int8, load_model(name, {.sizes = {.image = {{64, 64}}}}).graph);
    const Plan plan = lower(optimize(graph), find_provider("simd"), 1);
    const auto is_wide = [](const Step& step) {
      return step.problem.precision != Precision::int8 || step.kernel->traits().remark == kWideArithmetic;
    };
    // The input's layout, and the last pooling and softmax.
    EXPECT_LE(std::ranges::count_if(plan.steps, is_wide), 3) << name;
    EXPECT_LE(std::ranges::count_if(plan.steps, [](const Step& step) { return is_cast(step.problem); }), 2) << name;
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

}  // namespace
}  // namespace ridge
