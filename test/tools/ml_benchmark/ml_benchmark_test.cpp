#include "support/system/machine.h"
#include "test/helpers/benchmark_test.h"
#include "test/helpers/servers.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr const char* kStructure =
    "7767517\n2 2\nInput x 0 1 x 0=40 1=24 2=3\nConvolution first 1 1 x y 0=8 1=5 5=1 6=600\n";

class MlBenchmark : public BenchmarkTest {
 protected:
  MlBenchmark() {
    folder_.write("net.param", kStructure);
    fs::current_path(folder_.path());
  }
  ~MlBenchmark() override { fs::current_path(former_); }

  // The names of the rows in the saved report.
  Words measure(Words flags) {
    fs::remove_all(".cache");
    flags.insert(flags.begin(), {"ml_benchmark", "--framework=SIMD", "--network=net"});
    last_ = run(flags);
    EXPECT_EQ(last_.status, 0) << last_.err;
    saved_.clear();
    Words names;
    for (const Path& file : fs::directory_iterator(".cache/results")) {
      saved_[file.filename()] = read_file(file);
      if (file.extension() != ".json") continue;
      rows_ = Json::parse(read_file(file))["benchmarks"];
      for (const Json& row : rows_) names.push_back(row["name"]);
    }
    return names;
  }

  const std::string local_ = "--model_location=local:net.param:";
  std::map<std::string, std::string> saved_;
  Json rows_;

 private:
  Path former_ = fs::current_path();
};

TEST_F(MlBenchmark, PrintsAndSavesItsResult) {
  const std::string cores = std::to_string(machine().cpus.size());
  EXPECT_THAT(measure({local_, "--model_format=NCNN", "--meta_data=5:1:0", "--aux_data=20:10:3", "--batch_size=2:8:2"}),
              ElementsAre("net/simd/f32/shape:10x20/batch:1/cores:" + cores + "/threads:1/iterations:5/manual_time"));
  EXPECT_EQ(rows_[0]["iterations"], 5);
  EXPECT_THAT(last_.out, testing::ContainsRegex("first +conv +1x8x6x16 +608 +57600"));
  for (const char* part : {"cpu_model", "version", "stddev", "throughput", "CPU use"}) {
    EXPECT_THAT(last_.out, HasSubstr(part));
  }
  const Words files = keys_of(saved_);
  ASSERT_EQ(files.size(), 3);
  EXPECT_THAT(files[1], testing::MatchesRegex("net_monoshot_[0-9]{8}-[0-9]{6}"));
  EXPECT_THAT(files, ElementsAre("cpu_load_" + files[1], files[1], files[1] + ".json"));
  EXPECT_EQ(saved_[files[1]], last_.out);
  EXPECT_THAT(saved_[files[0]], testing::ContainsRegex("^seconds,row,cpu[0-9].*\n[0-9.]+,net/simd"));
}

TEST_F(MlBenchmark, SweepsAsEachBenchTypeSays) {
  const std::size_t cores = machine().cpus.size();
  EXPECT_THAT(
      measure({local_, "--bench_type=core_scale"}),
      testing::AllOf(testing::SizeIs(cores), testing::Each(HasSubstr("threads:8/")), Contains(HasSubstr("cores:1/"))));
  EXPECT_EQ(measure({local_, "--bench_type=Core_Thread_Scale", "--meta_data=2:3:0"}).size(), 3 * cores);
  EXPECT_THAT(measure({local_, "--bench_type=batch_scale", "--batch_size=1:10:3", "--meta_data=2:1:2"}),
              ElementsAre(HasSubstr("batch:1/"), HasSubstr("batch:3/"), HasSubstr("batch:9/")));
  EXPECT_THAT(measure({local_, "--bench_type=shape_scale", "--aux_data=8:4:3", "--meta_data=2:1:1"}),
              ElementsAre(HasSubstr(":4x8/"), HasSubstr(":8x16/"), HasSubstr(":16x32/"), HasSubstr(":24x40/")));
  EXPECT_THAT(error_of(rows_[0]), testing::AllOf(HasSubstr("skipped"), HasSubstr("'first'")));
  EXPECT_EQ(error_of(rows_[1]), "");
}

TEST_F(MlBenchmark, ABatchThatIsTooLargeDoesNotStopTheOthers) {
  const Outcome outcome = run({"ml_benchmark", "--framework=simd", local_, "--bench_type=batch_scale",
                               "--batch_size=1:1048576:1048576", "--meta_data=2:1:0"});
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  EXPECT_THAT(outcome.out,
              testing::AllOf(HasSubstr("throughput"), HasSubstr("24x40/batch:1048576"), HasSubstr("limit")));
}

TEST_F(MlBenchmark, ItsCsvKeepsANameThatLooksLikeAFormulaAsText) {
  ASSERT_EQ(run({"ml_benchmark", "--framework=simd", "--network=-A1", local_, "--meta_data=2000:1:0"}).status, 0);
  std::string saved;
  for (const Path& file : fs::directory_iterator(".cache/results")) saved += read_file(file);
  EXPECT_THAT(saved, HasSubstr(",\"'-A1/simd/"));
}

TEST_F(MlBenchmark, TakesAZooModelInPlaceOfTheLocation) {
  measure({local_, "--meta_data=1:squeezenet"});
  EXPECT_EQ(rows_[0]["weights"], 1235496);
}

TEST_F(MlBenchmark, FetchesAStructureAndWeightsAndShowsNoPassword) {
  if (!fs::exists(SshServer::kProgram)) GTEST_SKIP() << "openssh-server is not installed";
  WebServer web;
  web.put("/net.param", {kStructure});
  const SshServer board;
  const std::string weights = board.put("other.bin", std::string(4, 0) + std::string(608 * sizeof(float), 0x3C));
  const std::string home = std::getenv("HOME");
  setenv("HOME", folder_.path().c_str(), 1);
  unsetenv("SSH_AUTH_SOCK");
  folder_.write(".ssh/known_hosts", fmt::format("[127.0.0.1]:{} {}", board.port(), board.host_key()));
  board.authorize(board.make_key(folder_.path(".ssh/id_ed25519"), "ed25519"));
  measure({"--meta_data=1:1:0", "--model_location=URL:" + web.url("/net.param", "me:s3cret@"), "--model_location",
           fmt::format("remote:127.0.0.1:{}:{}:s3cret:s3cret:{}", board.port(), SshServer::user(), weights)});
  setenv("HOME", home.c_str(), 1);
  EXPECT_THAT(last_.out, HasSubstr("trained weights"));
  for (const auto& [name, text] : saved_) EXPECT_THAT(text + last_.err, Not(HasSubstr("s3cret"))) << name;
}

TEST_F(MlBenchmark, AnAbsentFrameworkIsARowWithAReason) {
  for (const char* name : {"Tensorflow-lite", "arm-nn", "ARM-ACL"}) {
    const Outcome outcome = run({"ml_benchmark", "--framework", name, local_});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, testing::ContainsRegex("skipped: (tflite|armnn|acl) is not"));
  }
}

TEST_F(MlBenchmark, RefusesBadInputInOneLine) {
  const auto refuses = [&](Words flags, const std::string& cause) {
    flags.insert(flags.begin(), {"ml_benchmark", "--framework=simd"});
    expect_refusal(flags, cause);
  };
  expect_refusal({"ml_benchmark", local_}, "--framework is required");
  refuses({}, "--network or --model_location is required");
  refuses({"--network=alexnt"}, "did you mean 'alexnet'");
  refuses({local_, "--bench_type=corescale"}, "did you mean 'core_scale'");
  refuses({local_, "--meta_data=8:8"}, "LOOPS:THREADS:POWERSAVE");
  refuses({local_, "--meta_data=8:8:3"}, "POWERSAVE is 0, 1 or 2");
  refuses({local_, "--aux_data=8:8:1"}, "has 3 channels");
  refuses({local_, "--aux_data=4:4:3"}, "'first'");
  refuses({local_, "--bench_type=batch_scale", "--batch_size=1:8:1"}, "factor");
  refuses({"--model_location=net.param"}, "must be local:PATH");
  refuses({"--model_location=local:alexnet"}, "alexnet");
  refuses({"--model_location=remote:host:me:s3cret"}, "remote:HOST:USER:PASSWORD:PATH");
  refuses({"remote:host:me:s3cret:net.param"}, "'remote:host:me:***:net.param'");
  EXPECT_FALSE(fs::exists(".cache"));
}

}  // namespace
}  // namespace ridge
