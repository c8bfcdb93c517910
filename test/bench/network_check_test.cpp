#include "bench/network_check.h"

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

}  // namespace
}  // namespace ridge
