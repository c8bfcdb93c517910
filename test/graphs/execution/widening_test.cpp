#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "graphs/passes/optimize.h"
#include "graphs/precision/precision.h"
#include "test/graphs/small_graphs.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

constexpr float kBetweenHalves = 1 + 0x1p-12F;  // it rounds to 1

// A layer of many rows and few weights, then one of a single row and many weights.
Graph two_layers() {
  return graph_of({1, 1, 16, 16}, [](Builder& builder, ValueId x) {
    x = builder.add(Conv{2}, {x}, {Constant::filled({2, 1, 1, 1}, kBetweenHalves)});
    builder.output("first", x);
    return builder.add(Gemm{256}, {builder.flatten(x)}, {Constant::filled({256, 512}, kBetweenHalves)});
  });
}

TEST(Widening, KeepsTensorsInF32AndRoundsAllWeights) {
  Provider simd = find_provider("simd");
  simd.widens_f16 = true;
  Executor executor(lower(optimize(stored_in(two_layers(), DataType::f16)), simd, 1));
  std::vector<Precision> precisions;
  for (const Step& step : executor.plan().steps) {
    if (step.problem.macs() > 0) precisions.push_back(step.problem.precision);
  }
  EXPECT_THAT(precisions, ElementsAre(Precision::f32, Precision::f16));

  executor.set_inputs({Tensor{{1, 1, 16, 16}, std::vector(256, kBetweenHalves)}});
  executor.run();
  EXPECT_THAT(executor.outputs()[0].values, testing::Each(kBetweenHalves));
  EXPECT_THAT(executor.outputs()[1].values, testing::Each(512));
}

TEST(Widening, LeavesAProductOfIntegersExact) {
  Builder builder;
  const ValueId x = builder.cast(builder.input("x", {1, 257}, false, DataType::u8), DataType::f32);
  builder.output("y", builder.cast(builder.add(Gemm{256}, {x}, {Constant::filled({256, 257}, 3)}), DataType::i32));
  Provider simd = find_provider("simd");
  simd.widens_f16 = true;
  const Graph graph = optimize(stored_in(builder.finish(), DataType::f16));
  const std::vector<Tensor> outputs = evaluate(graph, simd, 1, {Tensor{{1, 257}, std::vector(257, 255.0F)}});
  EXPECT_THAT(outputs[0].values, testing::Each(257 * 255 * 3));
}

}  // namespace
}  // namespace ridge
