#include "bench/network_check.h"

#include "graphs/builder.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

TEST(NetworkCheck, ASoftmaxOverOneClassMayRoundButNotBeWrong) {
  const Tensor ones{{1, 1, 2}, {1, 1}};
  const auto error_of = [&](float probability) {
    return agreement({{ones.shape, {1, probability}}}, {ones, ones}, {{Softmax{1}, 0, 1}}).error;
  };
  EXPECT_LT(error_of(0.9999999F), 1e-6);
  EXPECT_GT(error_of(0.99F), kNetworkTolerance);
}

TEST(NetworkCheck, F16RoundsFoldedWeightsAndRefusesAnOverflow) {
  const TemporaryFolder folder;
  const ScopedVariable cache("RIDGE_CACHE_DIR", folder.path());
  const auto scaled_product = [](float weight, float scale) {
    Builder builder;
    const ValueId y =
        builder.add(Conv{1}, {builder.input("x", {1, 1, 4, 4})}, {Constant::filled({1, 1, 1, 1}, weight)});
    builder.output("y", builder.per_channel(Binary::multiply, y, Constant::filled({1}, scale)));
    return builder.finish();
  };
  const Graph tame = scaled_product(1e6, 1e-6);
  EXPECT_LT(relative_error(reference_outputs(tame, Precision::f16)[0].values, seeded_inputs(tame)[0].values), 1e-3);
  EXPECT_THROW(reference_outputs(scaled_product(1e3, 1e3), Precision::f16), Overflow);
}

}  // namespace
}  // namespace ridge
