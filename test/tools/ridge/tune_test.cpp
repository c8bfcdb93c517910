#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "graphs/execution/tuning_records.h"
#include "kernels/providers/registry.h"
#include "test/helpers/benchmark_test.h"

namespace ridge {
namespace {

class Tune : public BenchmarkTest {
 protected:
  Json tune(const std::string& model, std::vector<std::string> options = {}) {
    options.insert(options.begin(), {"ridge", "tune", model, "--threads=1", "--json"});
    last_ = run(options);
    EXPECT_EQ(last_.status, 0) << last_.err;
    return Json::parse(last_.out);
  }

  std::vector<std::string> labels(std::vector<std::string> options) {
    options.insert(options.begin(), {"ridge-networks", "--model", model_, "--threads=1"});
    const Json rows = report(options)["benchmarks"];
    std::vector<std::string> found;
    for (const Json& row : rows) found.push_back(row.value("label", error_of(row)));
    return found;
  }

  const std::string start_ =
      "[net]\nwidth=24\nheight=24\nchannels=8\n[convolutional]\nfilters=16\nsize=3\npad=1\nactivation=leaky\n";
  const std::string model_ = folder_.write(
      "net.cfg", start_ + "[maxpool]\nsize=2\nstride=2\n[convolutional]\nfilters=8\nsize=1\nactivation=linear\n");
  const std::string file_ = folder_.path("records.json");
};

TEST_F(Tune, GivesAutoRecordsAndLeavesSimdAlone) {
  EXPECT_THAT(labels({"--engine=auto"}), ElementsAre(Not(HasSubstr("tuned"))));
  const Json tuning = tune(model_);
  EXPECT_EQ(tuning["file"], folder_.path("cache/tuning.json"));
  EXPECT_GE(tuning["timed"], 4);
  EXPECT_LE(3 * tuning["timed"].get<int>(), tuning["candidates"].get<int>() + 4);
  EXPECT_THAT(labels({"--engine=simd,auto"}), ElementsAre(Not(HasSubstr("tuned")), HasSubstr("tuned layers: 3")));
  EXPECT_THAT(labels({"--engine=auto", "--batch=2"}), ElementsAre(Not(HasSubstr("tuned"))));
}

TEST_F(Tune, SharesRecordsBetweenModels) {
  tune(model_, {"-o", file_});
  const std::string other = folder_.write("other.cfg", start_);
  EXPECT_EQ(tune(other, {"--records", file_})["timed"], 0);
  const Json all = tune(other, {"--records", file_, "--exhaustive"});
  EXPECT_GE(all["timed"], all["candidates"].get<int>() - 2);  // two libraries lack the activation
  EXPECT_EQ(read_records(file_).size(), 3);
  EXPECT_THAT(labels({"--engine=auto", "--records", file_}), ElementsAre(HasSubstr("tuned layers: 3")));
  EXPECT_FALSE(std::filesystem::exists(folder_.path("cache/tuning.json")));
}

TEST_F(Tune, StopsAtItsBudget) {
  EXPECT_EQ(tune(model_, {"--budget=1e-9s"})["timed"], 0);
  EXPECT_THAT(last_.err, HasSubstr("3 of 3 problems left"));
}

TEST_F(Tune, KeepsWhatItHasTimedWhenInterrupted) {
  constexpr std::size_t kLayers = 200;
  std::string layers = start_;
  for (std::size_t i = 1; i < kLayers; ++i)
    layers += fmt::format("[convolutional]\nfilters={}\nsize=1\nactivation=linear\n", i);
  const std::string model = folder_.write("long.cfg", layers);
  const Process process({"ridge", "tune", model, "--threads=1", "-o", file_}, folder_.path("cache"));
  while (read_records(file_).empty()) usleep(1000);
  kill(process.id(), SIGINT);
  EXPECT_EQ(process.wait().status, 128 + SIGINT);
  EXPECT_THAT(read_records(file_).size(), testing::AllOf(testing::Gt(0), testing::Lt(kLayers)));
}

TEST_F(Tune, IgnoresAnotherMachinesRecordsWithANote) {
  tune(model_, {"-o", file_});
  Records foreign;
  for (const auto& [key, record] : read_records(file_)) foreign[{"Abacus", key.problem, key.threads}] = record;
  const std::string copied = folder_.path("copied.json");
  add_records(copied, foreign);
  EXPECT_THAT(labels({"--engine=auto", "--records", copied}), ElementsAre(Not(HasSubstr("tuned"))));
  EXPECT_THAT(last_.err, HasSubstr("another machine are ignored: Abacus"));
  tune(model_, {"--records", copied});
  EXPECT_EQ(read_records(copied).size(), 6);
}

TEST_F(Tune, ChoosesAlgorithmsAndTilesOnADevice) {
  if (!find_provider("opencl").available()) GTEST_SKIP() << "this build has no OpenCL";
  const std::string small = folder_.write("small.cfg", start_);
  const Json tuning = tune(small, {"--engine=opencl", "--exhaustive"});
  EXPECT_GT(tuning["candidates"], 4);
  EXPECT_EQ(tuning["timed"], tuning["candidates"]);
  EXPECT_EQ(tuning["layers"][0]["provider"], "opencl");
  EXPECT_THAT(labels({"--engine=opencl,auto"}), ElementsAre(HasSubstr("tuned layers: 1"), Not(HasSubstr("tuned"))));
  EXPECT_THAT(last_.err, Not(HasSubstr("another machine")));
}

TEST_F(Tune, AKernelsRowCanTimeTheWinnerOfARace) {
  std::vector<std::string> sweep = {"ridge-kernels", "--provider=simd,reference", "--algorithm=Tuned", "--threads=1"};
  sweep.insert(sweep.end(), {"--shapes=ic16ih12oc16kh3ph1,softmax_8x8", "--precision=f32,int8"});
  EXPECT_THAT(list(sweep),
              testing::IsSupersetOf({"conv/simd/f32/ic16ih12oc16kh3ph1/batch:1/threads:1/algorithm:tuned/real_time",
                                     "conv/reference/f32/ic16ih12oc16kh3ph1/batch:1/threads:1/real_time"}));
  sweep.emplace_back("--benchmark_repetitions=2");
  const Json rows = report(sweep)["benchmarks"];
  std::map<std::string, std::string> labels;
  for (const Json& row : rows) {
    EXPECT_EQ(error_of(row), "") << row["name"];
    EXPECT_EQ(labels.try_emplace(row["run_name"], row.value("label", "")).first->second, row.value("label", ""));
  }
  EXPECT_EQ(labels.size(), 8);
  expect_refusal({"ridge-networks", "--algorithm=tuned"}, "'ridge tune' tunes a network");
}

TEST_F(Tune, RefusesBadChoices) {
  expect_refusal({"ridge", "tune", model_, "--budget=soon"}, "--budget");
  expect_refusal({"ridge", "tune", model_, "--engine=simd"}, "follows no tuning records");
  // With opencl's records, its rows would time opencl's kernels.
  expect_refusal({"ridge", "tune", model_, "--engine=clblast"}, "follows no tuning records");
  expect_refusal({"ridge", "tune", model_, "-o", model_}, "not a file of tuning records");
  expect_refusal({"ridge-networks", "--engine=auto", "--records", file_}, "no such file");
  expect_refusal({"ridge-networks", "--engine=simd", "--records", file_},
                 "auto follow them, and none of those was chosen");
  expect_refusal({"ridge-networks", "--engine=auto", "--algorithm=direct"}, "auto chooses its own");
  expect_refusal({"ridge-networks", "--without=winograt"}, "did you mean 'winograd'");
}

TEST_F(Tune, EachOptimisationCanBeLeftOut) {
  const Json rows = report({"ridge-networks", "--model=googlenet", "--shape=96x96", "--engine=simd", "--threads=1",
                            "--without=each,In-Place+phases"})["benchmarks"];
  ASSERT_EQ(rows.size(), optimisation_names().size() + 2);
  for (const Json& row : rows) {
    const bool off = row["name"].get<std::string>().find("/without:winograd/") != std::string::npos;
    EXPECT_EQ(row.value("label", "").find("winograd") == std::string::npos, off) << row["name"];
  }
  EXPECT_THAT(rows.back()["name"].get<std::string>(), HasSubstr("/threads:1/without:phases+in_place/"));
}

}  // namespace
}  // namespace ridge
