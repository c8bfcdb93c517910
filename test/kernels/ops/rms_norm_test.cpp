#include "graphs/passes/decompose.h"
#include "kernels/validation/standalone_kernel.h"
#include "kernels/validation/tolerance.h"
#include "support/error.h"
#include "test/graphs/small_graphs.h"
#include "test/models/formats/onnx_text.h"

namespace ridge::onnx_text {
namespace {

using RmsNormTest = Onnx;

TEST_F(RmsNormTest, StaysWholeAndGivesItsValuesOnEveryPath) {
  const std::string body =
      floats("scale", {2}, {1, -2}) + node("RMSNormalization", {"x", "scale"}, "y", attribute("epsilon", "f: 3.5"));
  const Graph graph = load({1, 2, 2}, body, 23).graph;
  EXPECT_THAT(operators_of(graph), testing::ElementsAre("rms_norm"));
  // The mean squares are 12.5 and 0.5, so the rows are divided by 4 and by 2.
  const Tensor x{{1, 2, 2}, {3, 4, 1, 0}};
  const auto is_right = testing::Pointwise(testing::FloatEq(), {0.75F, -2.0F, 0.5F, 0.0F});
  for (const char* provider : {"reference", "simd", "c"}) {
    EXPECT_THAT(evaluate_on(provider, graph, {x})[0].values, is_right) << provider;
  }
  EXPECT_THAT(evaluate_on("reference", decompose_composites(graph), {x})[0].values, is_right);
}

TEST_F(RmsNormTest, KeepsTheItemsOfAnotherBatchApart) {
  const auto from_axis = [](const char* axis) {
    return floats("scale", {2}, {1, 1}) + node("RMSNormalization", {"x", "scale"}, "y", attribute("axis", axis));
  };
  EXPECT_EQ(load({1, 2}, from_axis("i: 1"), 23, 3).graph.batch(), 3);
  EXPECT_THAT(
      [&] {
        load({1, 2}, from_axis("i: 0"), 23, 3);
      },
      testing::ThrowsMessage<InputError>(HasSubstr("would mix the items")));
}

TEST_F(RmsNormTest, SimdKernelMatchesReference) {
  const Provider& simd = find_provider("simd");
  const Runtime runtime(simd, 2);
  for (const Precision precision : {Precision::f32, Precision::f16}) {
    for (const Index length : {1, 7, 16, 513, 5000}) {
      const KernelCase work =
          seeded_case(make_problem(RmsNorm{2}, {{2, 3, length}, {1, 1, length}}).at(precision), false);
      const StandaloneKernel kernel(simd, work, runtime, {.in_place = length % 2 == 0});
      EXPECT_LE(relative_error(kernel.run_guarded().values, reference_output(work).values),
                kernel_tolerance(work.problem, kernel.kernel().traits()))
          << length;
    }
  }
}

}  // namespace
}  // namespace ridge::onnx_text
