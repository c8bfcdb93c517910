#include <hwy/targets.h>

#include "graphs/passes/decompose.h"
#include "graphs/passes/optimize.h"
#include "kernels/runtime/runtime.h"
#include "kernels/validation/standalone_kernel.h"
#include "kernels/validation/tolerance.h"
#include "test/graphs/small_graphs.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

ValueId table_of(Builder& builder, const std::vector<float>& values) {
  return builder.constant(Constant(Tensor{{1, std::ssize(values)}, values}));
}

Graph rotation(const Shape& shape, bool interleaved) {
  return graph_of(shape, [&](Builder& b, ValueId x) {
    return b.add(Rotary{interleaved}, {x, table_of(b, {1, 1, 1, 2}), table_of(b, {10, 10, 10, 100})});
  });
}

TEST(RotaryTest, TurnsEachPairAndPassesTheRestThrough) {
  const Tensor x{{1, 5}, {1, 2, 3, 4, 5}};
  for (const char* provider : {"reference", "simd"}) {
    EXPECT_THAT(evaluate_on(provider, rotation(x.shape, false), {x})[0].values, ElementsAre(-29, -38, 13, 208, 5));
    EXPECT_THAT(evaluate_on(provider, rotation(x.shape, true), {x})[0].values, ElementsAre(-19, 12, -37, 308, 5));
  }
}

TEST(RotaryTest, SimdKernelMatchesReference) {
  const Provider& simd = find_provider("simd");
  const Runtime runtime(simd, 2);
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const Index width : {2, 6, 32, 70}) {
      for (const bool interleaved : {false, true}) {
        const std::vector<Shape> shapes = {{2, 3, 21, width + width % 4}, {1, 1, 21, width}, {2, 1, 21, width}};
        const KernelCase work = seeded_case(make_problem(Rotary{interleaved}, shapes), false);
        const StandaloneKernel kernel(simd, work, runtime, {.in_place = width > 6});
        EXPECT_LE(relative_error(kernel.run_guarded().values, reference_output(work).values),
                  kernel_tolerance(work.problem, kernel.kernel().traits()))
            << work.problem.text() << " of " << width << " on " << hwy::TargetName(target);
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(RotaryTest, IsRecognisedFromItsOwnDecomposition) {
  for (const bool interleaved : {false, true}) {
    const Graph graph = optimize(decompose_composites(rotation({3, 4}, interleaved)));
    ASSERT_THAT(operators_of(graph), ElementsAre("rotary"));
    EXPECT_EQ(std::get<Rotary>(graph.nodes[0].op).interleaved, interleaved);
  }
}

TEST(RotaryTest, IsRecognisedFromStridedSlicesUnlessTheyTurnTheOtherWay) {
  const auto spelled_out = [](Index negated) {
    return optimize(graph_of({3, 4}, [&](Builder& b, ValueId x) {
      const ValueId first = b.with_scalar(Binary::multiply, slice(b, x, 1, negated, 4, 2), -1);
      const ValueId second = slice(b, x, 1, 1 - negated, 4, 2);
      const ValueId stacked = b.add(Concat{2}, {b.reshape(first, {3, 2, 1}), b.reshape(second, {3, 2, 1})});
      const ValueId across = b.binary(Binary::multiply, table_of(b, {5, 6, 7, 8}), b.reshape(stacked, {3, 4}));
      return b.binary(Binary::add, across, b.binary(Binary::multiply, table_of(b, {1, 2, 3, 4}), x));
    }));
  };
  EXPECT_THAT(operators_of(spelled_out(1)), ElementsAre("rotary"));
  EXPECT_THAT(operators_of(spelled_out(0)), Not(Contains("rotary")));
}

}  // namespace
}  // namespace ridge
