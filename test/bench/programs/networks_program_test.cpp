#include <unistd.h>

#include <csignal>

#include "support/error.h"
#include "support/system/machine.h"
#include "test/helpers/benchmark_test.h"

namespace ridge {
namespace {

class NetworksProgram : public BenchmarkTest {
 protected:
  std::string model_ =
      "--model=" + folder_.write("tiny.param",
                                 "7767517\n5 5\nInput in 0 1 x 0=8 1=8 2=3\n"
                                 "Convolution c 1 1 x a 0=8 1=3 4=1 5=1 6=216 9=1\nPooling p 1 1 a b 4=1\n"
                                 "InnerProduct f 1 1 b c 0=10 1=1 2=80\nSoftmax s 1 1 c y\n");
};

// Polls for up to half a minute.
bool eventually(const std::function<bool()>& condition) {
  for (int i = 0; i < 3000 && !condition(); ++i) usleep(10'000);
  return condition();
}

// The process whose parent is `parent` and that has become a worker, or 0.
Index find_worker(pid_t parent) {
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    if (read_system_counter(entry.path() / "status", "PPid:") != parent) continue;
    if (read_system_line(entry.path() / "cmdline").find("--ridge-worker") == std::string::npos) continue;
    return parse_number<Index>(entry.path().filename().string()).value_or(0);
  }
  return 0;
}

TEST_F(NetworksProgram, ListsEverySweepWithoutWorking) {
  EXPECT_THAT(list({"ridge-networks", "--model=mobilenet_v2", "--engine=simd", "--cores=1", "--threads=2"}),
              ElementsAre("mobilenet_v2/simd/f32/shape:224x224/batch:1/cores:1/threads:2/manual_time"));
  EXPECT_EQ(
      list({"ridge-networks", "--engine=simd,eigen", "--threads=1..3", "--batch=1..4x2", "--shape=96x128,224x224"})
          .size(),
      9U * 2 * 3 * 3 * 2);
  EXPECT_THAT(list({"ridge-networks", model_}),
              Contains(HasSubstr(fmt::format("threads:{}/", machine().usable_cpus()))));
  EXPECT_FALSE(std::filesystem::exists(folder_.path("cache")));
}

TEST_F(NetworksProgram, ReportsEveryCounter) {
  measure_peaks();
  const Json rows = report({"ridge-networks", model_, "--batch=4", "--shape=16x8"})["benchmarks"];
  EXPECT_EQ(rows.size(), available_providers().size() - 1);  // with auto, and without c and reference
  for (const Json& row : rows) {
    const auto counter = [&](const char* name) { return row.at(name).get<double>(); };
    EXPECT_EQ(counter("macs"), 16 * 8 * 216 + 80);
    EXPECT_EQ(counter("weights"), 216 + 8 + 80 + 10);
    EXPECT_TRUE(std::ranges::is_sorted(
        std::vector{counter("min_ms"), counter("p50_ms"), counter("p90_ms"), counter("p99_ms"), counter("max_ms")}));
    EXPECT_NEAR(counter("items_per_second") * counter("real_time"), 4000, 1e-3);
    EXPECT_NEAR(counter("gflops") * 1e9 / counter("items_per_second"), 2 * counter("macs"), 1e-3);
    EXPECT_NEAR(counter("cpu_time") / counter("real_time") * 100, counter("cpu_percent"), 1e-3);
    for (const char* name : {"load_ms", "first_ms", "peak_rss_mb", "model_rss_mb", "cpu_percent", "max_error"})
      EXPECT_GT(counter(name), 0) << name;
    EXPECT_GE(counter("stddev_ms"), 0);
    const std::string engine(split(row["name"].get<std::string>(), '/')[1]);
    if (engine != "onednn") {  // whether it has a softmax depends on the CPU
      EXPECT_EQ(counter("fallback_percent") == 0, engine == "simd" || engine == "auto" || engine == "opencl") << engine;
    }
    EXPECT_THAT(row["label"].get<std::string>(), HasSubstr("synthetic"));
  }
}

TEST_F(NetworksProgram, ARowThatFailsLateLeavesTheNextAlone) {
  const ScopedVariable mark("FIRST_PROCESS_MARK", folder_.path("mark"));
  const Json rows =
      report({"ridge-faulty", model_, "--engine=crashing_later,simd", "--benchmark_repetitions=2"}, 1)["benchmarks"];
  EXPECT_THAT(error_of(rows[1]), HasSubstr("crashed"));
  EXPECT_EQ(error_of(rows[2]), "");
}

TEST_F(NetworksProgram, AFaultyEngineIsAnErrorRowAndTheRestRun) {
  const Json rows =
      report({"ridge-faulty", model_, "--engine=wrong_last,shifted,crashing,hanging,simd", "--batch=4", "--timeout=3"},
             1)["benchmarks"];
  EXPECT_THAT(error_of(rows[0]), HasSubstr("wrong answer"));
  EXPECT_THAT(error_of(rows[1]), HasSubstr("wrong answer"));
  EXPECT_THAT(error_of(rows[2]), HasSubstr("crashed"));
  EXPECT_THAT(error_of(rows[3]), HasSubstr("hung"));
  EXPECT_EQ(error_of(rows[4]), "");
}

TEST_F(NetworksProgram, SurvivesACrashInALaterRepetition) {
  const ScopedVariable mark("FIRST_PROCESS_MARK", folder_.path("mark"));
  const Json rows =
      report({"ridge-faulty", model_, "--engine=crashing_later", "--benchmark_repetitions=3"}, 1)["benchmarks"];
  EXPECT_EQ(error_of(rows[0]), "");
  EXPECT_THAT(error_of(rows[2]), HasSubstr("crashed"));
}

TEST_F(NetworksProgram, AnAbsentEngineIsARowWithAReasonAndNoFailure) {
  const Json rows = report({"ridge-faulty", model_, "--engine=acl,sleeping", "--precision=f16"})["benchmarks"];
  EXPECT_THAT(error_of(rows[0]), HasSubstr("acl is not"));
  EXPECT_THAT(error_of(rows[1]), HasSubstr("no f16"));
}

TEST_F(NetworksProgram, LowerPrecisionsSayWhatTheyAreAndWhatTheyCost) {
  const Json rows = report({"ridge-networks", model_, "--engine=simd", "--precision=f16,int8"})["benchmarks"];
  EXPECT_THAT(rows[0].value("label", ""), HasSubstr("f32 arithmetic"));
  EXPECT_THAT(rows[1].value("label", ""), HasSubstr("calibrated on seeded inputs"));
  EXPECT_GT(rows[0].value("precision_error", 0.0), 1e-5);
  EXPECT_GT(rows[1].value("precision_error", 0.0), rows[0].value("precision_error", 0.0));
  EXPECT_GT(rows[1].value("cosine", 0.0), 0.99);
}

TEST_F(NetworksProgram, AnInt8RowSaysWhenNothingIsQuantised) {
  const std::string model =
      folder_.write("pool.param", "7767517\n2 2\nInput in 0 1 x 0=8 1=8 2=3\nPooling p 1 1 x y 4=1\n");
  const Json rows = report({"ridge-networks", "--model=" + model, "--engine=simd", "--precision=int8"})["benchmarks"];
  EXPECT_THAT(rows[0].value("label", ""), HasSubstr("all in f32"));
}

TEST_F(NetworksProgram, AFailedCheckGivesTheCommandThatFindsTheLayer) {
  const Json rows = report({"ridge-faulty", model_, "--engine=shifted"}, 1)["benchmarks"];
  EXPECT_THAT(error_of(rows[0]), testing::ContainsRegex("ridge diff '.*tiny.param' --engine=reference,shifted"));
}

TEST_F(NetworksProgram, WarnsOfMoreThreadsThanCpus) {
  report({"ridge-networks", model_, "--engine=simd", "--cores=1", "--threads=2"});
  EXPECT_THAT(last_.err, HasSubstr("2 threads share 1 CPU"));
}

TEST_F(NetworksProgram, PinsInsideItsMaskAndLeavesNothingBehindOnCtrlC) {
  const std::vector<int> allowed = allowed_cpus();
  const std::string earlier = folder_.write("report.json", "an earlier report");
  pin_to_cpus(std::vector{allowed.back()});
  const Process harness({"ridge-faulty", model_, "--engine=hanging", "--cores=1", "--benchmark_out=" + earlier},
                        folder_.path("cache"));
  expect_refusal({"ridge-networks", model_, "--cores=2"}, "2 cores were asked for");
  pin_to_cpus(allowed);

  EXPECT_TRUE(eventually([&] { return find_worker(harness.id()) != 0; }));
  const Path worker = fmt::format("/proc/{}", find_worker(harness.id()));
  EXPECT_EQ(read_system_counter(worker / "status", "Cpus_allowed_list:"), allowed.back());
  kill(harness.id(), SIGINT);
  EXPECT_EQ(harness.wait().status, 128 + SIGINT);
  EXPECT_TRUE(eventually([&] { return read_system_line(worker / "cmdline").empty(); }));
  EXPECT_EQ(read_file(earlier), "an earlier report");
}

TEST_F(NetworksProgram, TheCacheNeverHidesOtherWeightsOrSpoilsARun) {
  const std::string model =
      "--model=" + folder_.write("dense.param", "7767517\n2 2\nInput in 0 1 x 0=1\nInnerProduct f 1 1 x y 0=1 2=1\n");
  for (const char* weight : {"\0\0\0\0\1\1\1\x3f", "\0\0\0\0\1\1\1\x40"}) {
    folder_.write("dense.bin", std::string_view(weight, 8));
    report({"ridge-networks", model, "--engine=simd"});
  }
  const std::vector<Path> entries(std::filesystem::directory_iterator(folder_.path("cache/reference-v1")), {});
  EXPECT_EQ(entries.size(), 2U);
  for (const Path& entry : entries) {
    std::string bytes = read_file(entry);
    bytes[bytes.size() - 5] ^= 1;
    write_file(entry, bytes);
  }
  report({"ridge-networks", model, "--engine=simd"});

  std::filesystem::remove_all(folder_.path("cache"));
  folder_.write("cache", "a file in the folder's place");
  report({"ridge-networks", model, "--engine=simd"});
  EXPECT_THAT(last_.err, HasSubstr("not cached"));
}

TEST_F(NetworksProgram, BenchmarksTheTrainedSqueezenet) {
  RIDGE_NEED_CORPUS();
  const Json row = report(
      {"ridge-networks", "--engine=simd", "--model", corpus() / "ncnn/trained/squeezenet_v1.1.param"})["benchmarks"][0];
  EXPECT_THAT(row["name"].get<std::string>(), HasSubstr("squeezenet_v1.1/simd/f32/shape:227x227/batch:1/"));
  EXPECT_THAT(row["label"].get<std::string>(), HasSubstr("trained"));
}

TEST_F(NetworksProgram, GoogleBenchmarksOwnToolReadsBothPrograms) {
  const Path tool = "/usr/share/benchmark/compare.py";
  if (!std::filesystem::exists(tool)) GTEST_SKIP() << "there is no " << tool;
  for (std::vector<std::string> command :
       {std::vector<std::string>{"ridge-networks", model_}, {"ridge-kernels", "--shapes=m8n8k8", "--threads=1"}}) {
    command.emplace_back("--benchmark_repetitions=2");
    const std::string name = report(command)["benchmarks"][0]["name"];
    const Outcome outcome =
        run({"/usr/bin/python3", tool, "benchmarks", folder_.path("report.json"), folder_.path("report.json")});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.out, HasSubstr(name));
  }
}

TEST_F(NetworksProgram, RefusesBadInputInOneLine) {
  expect_refusal({"ridge-networks", "--model=mobilenetv2"}, "did you mean 'mobilenet_v2'");
  expect_refusal({"ridge-networks", "--model=missing.onnx"}, "No such file");
  expect_refusal({"ridge-networks", "--model", folder_.write("broken.onnx", "text")}, "not an ONNX model");
  expect_refusal({"ridge-networks", "--engine=smid"}, "did you mean 'simd'");
  expect_refusal({"ridge-networks", "--shape=224"}, "HEIGHTxWIDTH");
  expect_refusal({"ridge-networks", "--model=alexnet", "--shape=8x8"}, "layer 'conv1'");
  expect_refusal({"ridge-networks", "--batch=0"}, "--batch");
  expect_refusal({"ridge-networks", "--batch=100000"}, "limit");
  expect_refusal({"ridge-networks", "--timeout=soon"}, "--timeout");
}

}  // namespace
}  // namespace ridge
