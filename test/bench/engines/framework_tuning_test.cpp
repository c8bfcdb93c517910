#include <fmt/format.h>

#include <filesystem>

#include "bench/engines/installation.h"
#include "test/helpers/benchmark_test.h"

namespace ridge {
namespace {

using testing::AllOf;
using testing::Not;

class TuningTrials : public BenchmarkTest {};

TEST_F(TuningTrials, NameOnlyTheRowsThatTheyChange) {
  EXPECT_THAT(list({"ridge-networks", "--model=squeezenet", "--engine=simd,tvm", "--threads=1", "--tuning-trials=0,8"}),
              ElementsAre(AllOf(HasSubstr("/simd/"), HasSubstr("/threads:1/manual_time")),
                          AllOf(HasSubstr("/tvm/"), HasSubstr("/threads:1/manual_time")),
                          AllOf(HasSubstr("/tvm/"), HasSubstr("/threads:1/trials:8/manual_time"))));
}

TEST_F(TuningTrials, NeedANumberAndAnEngineWithATuner) {
  expect_refusal({"ridge-networks", "--engine=tvm", "--tuning-trials=60s"}, "'60s' is not a whole number");
  expect_refusal({"ridge-networks", "--engine=auto,ncnn", "--tuning-trials=8"}, "none of these engines has a tuner");
}

class TunedFrameworks : public BenchmarkTest {
 protected:
  void SetUp() override {
    setenv("RIDGE_DATA_DIR", installed_engines().c_str(), 1);
    if (!installed_version(find_named(frameworks(), "framework", "tvm"))) {
      GTEST_SKIP() << "tvm is not installed; see ./run test-engines";
    }
  }

  // From now on it is as release 0.1.0 installed it, so it cannot measure a trial.
  void hide_xgboost() const {
    const Path prefix = installed_engines() / "engines/tvm";
    const std::string start = folder_.write("start.py", R"(import os, runpy, sys
sys.modules["xgboost"] = None
sys.argv = sys.argv[-2:]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__"))");
    folder_.write("data/engines/tvm/installed.txt", read_file(prefix / "installed.txt"));
    const std::string python = folder_.write(
        "data/engines/tvm/python/bin/python",
        fmt::format("#!/bin/sh\nexec '{}' -B '{}' \"$@\"\n", (prefix / "python/bin/python").string(), start));
    std::filesystem::permissions(python, std::filesystem::perms::owner_all);
    setenv("RIDGE_DATA_DIR", folder_.path("data").c_str(), 1);
  }

  Json rows(const std::string& trials, const std::string& threads = "1", int status = 0) {
    return report(
        {"ridge-networks", "--model=" + model_, "--engine=tvm", "--threads=" + threads, "--tuning-trials=" + trials},
        status)["benchmarks"];
  }

  static void expect_tuned(const Json& row, int trials) {
    EXPECT_EQ(error_of(row), "");
    EXPECT_THAT(row.value("label", ""), HasSubstr(fmt::format("tuned by MetaSchedule in {} trials", trials)));
    EXPECT_LT(row.value("max_error", 1.0), 1e-4);
  }

  const std::string model_ = folder_.write("conv.param", R"(7767517
2 2
Input data 0 1 data 0=14 1=14 2=16
Convolution conv 1 1 data conv 0=32 1=3 4=1 5=1 6=4608 9=1
)");
};

TEST_F(TunedFrameworks, AddToTheirRecordsAndReuseThem) {
  const Json measured = rows("3,5");
  expect_tuned(measured[0], 3);
  expect_tuned(measured[1], 5);

  hide_xgboost();
  const Json reused = rows("3,5,6");
  expect_tuned(reused[0], 3);
  expect_tuned(reused[1], 5);
  EXPECT_THAT(last_.err, Not(HasSubstr("tuning, into")));
  EXPECT_THAT(error_of(reused[2]), HasSubstr("without xgboost"));
  EXPECT_THAT(error_of(rows("3", "2")[0]), HasSubstr("without xgboost")) << "records are for one thread count";

  const Path records = *std::filesystem::directory_iterator(folder_.path("cache/framework-tuning-v1"));
  write_file(records, "This file is damaged.");
  const Json both = rows("3", "1,2", 1);
  EXPECT_THAT(error_of(both[0]) + error_of(both[1]), HasSubstr("cannot use the tuning records in " + records.string()));
  EXPECT_EQ(read_file(records), "This file is damaged.");
}

TEST_F(TunedFrameworks, RunUntunedIfInstalledWithoutTheTuner) {
  hide_xgboost();
  const Json both = rows("0,3");
  EXPECT_THAT(both[0].value("label", ""), HasSubstr("without tuning"));
  EXPECT_THAT(error_of(both[1]), AllOf(testing::StartsWith("skipped: "), HasSubstr("run 'ridge engines install tvm'")));
}

}  // namespace
}  // namespace ridge
