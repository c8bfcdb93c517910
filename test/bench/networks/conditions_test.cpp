#include <set>

#include "test/helpers/benchmark_test.h"

namespace ridge {
namespace {

// The engine "sleeping" takes at least 2 ms for this network.
class RealConditions : public BenchmarkTest {
 protected:
  Json rows(std::vector<std::string> options) {
    options.insert(options.begin(), {"ridge-faulty", "--model=" + model_, "--threads=1"});
    return report(options)["benchmarks"];
  }

  std::size_t processes_that_told() const {
    std::set<std::string_view> told;
    for (const std::string_view word : words(last_.err)) {
      if (word.starts_with("process:")) told.insert(word);
    }
    return told.size();
  }

  const std::string model_ =
      folder_.write("net.param", "7767517\n2 2\nInput in 0 1 x 0=8\nInnerProduct fc 1 1 x y 0=4 2=32\n");
};

TEST_F(RealConditions, ARateThatCannotBeMetBuildsABacklog) {
  const Json row = rows({"--engine=sleeping", "--rate=1000", "--benchmark_min_time=0.2"})[0];
  EXPECT_THAT(row["name"].get<std::string>(), testing::EndsWith("/threads:1/rate:1000/manual_time"));
  EXPECT_EQ(row["missed_deadlines"], row["iterations"]);
  // Each run starts at least a millisecond later than the one before, against its schedule.
  EXPECT_GE(row["max_ms"], row["iterations"]);
  EXPECT_LE(row["items_per_second"], 500);
}

TEST_F(RealConditions, ARateHoldsEveryEngineBack) {
  const ScopedVariable engines("RIDGE_DATA_DIR", installed_engines());
  for (const Json& row : rows({"--engine=simd,onnxruntime", "--rate=20", "--duration=0.5"})) {
    if (error_of(row).starts_with("skipped")) continue;
    EXPECT_LE(row["runs"], 11);
    EXPECT_LE(row["items_per_second"].get<double>(), 20.001);
    EXPECT_GT(row["min_ms"], 0);
    EXPECT_LE(row["real_time"], row["max_ms"]);
  }
}

TEST_F(RealConditions, StreamsAreWorkersOfTheirOwn) {
  const Json row = rows({"--engine=telling", "--streams=3", "--cold"})[0];
  EXPECT_THAT(row["name"].get<std::string>(), HasSubstr("/threads:1/cold:1/streams:3/"));
  EXPECT_EQ(processes_that_told(), 3U);
  EXPECT_LE(row["real_time"], row["max_ms"]);
}

TEST_F(RealConditions, ADurationGivesTheMedianOfEachTenth) {
  const Json row = rows({"--engine=sleeping", "--duration=0.3"})[0];
  EXPECT_LE(row["runs"], 170);
  EXPECT_GE(row["runs"].get<double>() * row["real_time"].get<double>(), 100);
  EXPECT_NEAR(row["drift_percent"].get<double>(),
              100 * (row["tenth9_ms"].get<double>() / row["tenth0_ms"].get<double>() - 1), 1e-6);
}

TEST_F(RealConditions, EachRepetitionHasAFreshProcess) {
  rows({"--engine=telling", "--benchmark_repetitions=3"});
  EXPECT_EQ(processes_that_told(), 3U);
  const Json kernels = report({"ridge-faulty", "--kernels", "--provider=telling", "--shapes=m4n8k8", "--batch=2",
                               "--threads=1", "--benchmark_repetitions=3"});
  EXPECT_EQ(processes_that_told(), 3U);
  EXPECT_EQ(kernels["benchmarks"][2]["max_error"], kernels["benchmarks"][0]["max_error"]);
  EXPECT_EQ(kernels["context"]["repetitions_in"], "fresh processes");
  EXPECT_TRUE(kernels["context"].contains("noise_steal_percent"));
}

TEST_F(RealConditions, BadOnesAreRefused) {
  expect_refusal({"ridge-networks", "--rate=0"}, "runs a second");
  expect_refusal({"ridge-networks", "--rate=nan"}, "runs a second");
  expect_refusal({"ridge-networks", "--streams=0"}, "--streams");
  expect_refusal({"ridge-networks", "--duration=soon"}, "--duration");
  expect_refusal({"ridge-networks", "--rate=30", "--cold"}, "choose one");
}

}  // namespace
}  // namespace ridge
