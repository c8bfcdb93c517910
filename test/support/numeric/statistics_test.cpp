#include "support/numeric/statistics.h"

#include <cmath>
#include <numeric>

#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

using Samples = std::vector<double>;

TEST(Statistics, Summarise) {
  EXPECT_DOUBLE_EQ(quantile({4, 1, 3, 2}, 0.5), 2.5);
  EXPECT_DOUBLE_EQ(quantile({4, 1, 3, 2}, 1), 4);
  EXPECT_DOUBLE_EQ(quantile({7}, 0.99), 7);
  EXPECT_DOUBLE_EQ(standard_deviation(Samples{1, 3, 5}), 2);
  EXPECT_DOUBLE_EQ(geometric_mean(Samples{0.5, 8}), 2);
}

TEST(Statistics, MarginsFollowStudentsT) {
  for (const auto& [freedom, risk, t] :
       {std::tuple(1, 0.05, 12.706), {2, 0.05, 4.303}, {5, 0.01, 4.032}, {30, 0.001, 3.646}, {5000, 0.05, 1.962}}) {
    EXPECT_NEAR((Estimate{0, 1, static_cast<double>(freedom)}.margin(risk)), t, 1e-3) << freedom;
  }
  EXPECT_EQ(estimate_centre({3}).margin(0.05), HUGE_VAL);
}

TEST(Statistics, AnOutlierMovesNeitherTheCentreNorItsError) {
  // The winsorised sample is 2, 2, 3, 4, 4, whose squares come to 4.
  const Estimate estimate = estimate_centre({1, 2, 3, 4, 1000});
  EXPECT_DOUBLE_EQ(estimate.centre, 3);
  EXPECT_DOUBLE_EQ(estimate.standard_error, std::sqrt(4.0 / (3 * 2)));
  const Estimate change = difference(estimate, estimate_centre({0, 12, 13, 14, 15}));
  EXPECT_DOUBLE_EQ(change.centre, 10);
  EXPECT_DOUBLE_EQ(change.freedom, 4);
}

TEST(Statistics, TheRankTestIsExactForSmallSamples) {
  EXPECT_NEAR(rank_test(Samples{1, 2, 3, 4}, Samples{5, 6, 7, 8}), 2.0 / 70, 1e-12);
  EXPECT_NEAR(rank_test(Samples{1, 2, 3, 5}, Samples{4, 6, 7, 8}), 4.0 / 70, 1e-12);
  EXPECT_DOUBLE_EQ(rank_test(Samples{1, 1, 1}, Samples{1, 1}), 1);
}

TEST(Statistics, TheRankTestApproximatesLargeOnes) {
  Samples first(40);
  Samples second(40);
  std::iota(first.begin(), first.end(), 0);
  std::iota(second.begin(), second.end(), 5.5);
  // U is 595, against a mean of 800 and a standard deviation of sqrt(10800).
  EXPECT_NEAR(rank_test(first, second), 0.04909, 1e-4);
  EXPECT_DOUBLE_EQ(rank_test(Samples(40, 1), Samples(40, 1)), 1);
}

}  // namespace
}  // namespace ridge
