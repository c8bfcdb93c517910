#include <nlohmann/json.hpp>
#include <set>

#include "bench/engines/installation.h"
#include "bench/hardware/roofline.h"
#include "kernels/core/descriptor.h"
#include "kernels/providers/registry.h"
#include "kernels/runtime/runtime.h"
#include "kernels/validation/standalone_kernel.h"
#include "support/cli/table.h"
#include "support/text.h"
#include "test/helpers/process.h"

namespace ridge {
namespace {

using Json = nlohmann::json;

Work work_of(const char* descriptor, const std::string& algorithm) {
  const Provider& simd = find_provider("simd");
  const Runtime runtime(simd, 1, {algorithm});
  const KernelCase work = seeded_case(parse_descriptor(descriptor).item, true);
  return executed_work(work.problem, prepare_case(simd, work, runtime)->traits());
}

TEST(ExecutedWork, LeavesOutPaddingSkippedPixelsAndSavedMultiplications) {
  EXPECT_EQ(work_of("ic2ih4oc3kh3ph1", "direct").operations, 2 * (2 * 3) * (10 * 10));
  EXPECT_EQ(work_of("ic2ih8oc3kh1sh2", "direct").tensor_bytes, 4 * (2 + 3) * 16);
  EXPECT_EQ(work_of("ic2ih8oc3kh3ph1", "winograd4").operations, 2 * (2 * 3) * 36 * 4);
  EXPECT_EQ(work_of("ic2ih8oc3kh3ph1", "winograd4").weight_bytes, 4 * (2 * 3) * 36);
  EXPECT_EQ(work_of("ic32ih4oc32kh1", "strassen").operations, 2 * (32 * 32 * 16) * 7 / 8);
}

TEST(Rooflines, ReadEachByteFromTheNearestCacheThatCanHoldIt) {
  const Roofline roofline{100, {{"L2", 1000, 100}, {"memory", 0, 10}}};
  EXPECT_DOUBLE_EQ(roofline.bound({5000, 500, 0}, 0).memory_seconds, 5e-9);
  EXPECT_TRUE(roofline.bound({5000, 500, 0}, 0).by_compute());
  EXPECT_DOUBLE_EQ(roofline.bound({5000, 3000, 0}, 0).seconds(), 210e-9);
  EXPECT_DOUBLE_EQ(roofline.bound({0, 0, 300}, 3000).seconds(), 21e-9);
}

class Profile : public ProgramTest {
 protected:
  std::string profile(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"ridge", "profile", "--threads=1", "--time=0.05"});
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }
};

TEST_F(Profile, AccountsForEveryLayerAndTracesThem) {
  measure_peaks();
  const Json document = Json::parse(
      profile({"resnet18", "--shape=64x64", "--engine=simd,acl", "--json", "--trace", folder_.path("trace.json")}));
  EXPECT_THAT(document["engines"][1]["error"].get<std::string>(), testing::StartsWith("skipped:"));
  const Json& engine = document["engines"][0];
  Index macs = 0;
  double share = 0;
  std::size_t fused = 0;
  for (const Json& layer : engine["layers"]) {
    macs += layer["macs"].get<Index>();
    share += layer["share_percent"].get<double>();
    fused += layer["fused"].size();
    EXPECT_THAT(layer["bound"].get<std::string>(), testing::AnyOf("compute", "memory"));
    const double wasted = std::max(1 - layer["ceiling_percent"].get<double>() / 100, 0.0);
    EXPECT_NEAR(layer["winnable_ms"].get<double>(), layer["ms"].get<double>() * wasted, 1e-9);
  }
  EXPECT_EQ(macs, Json::parse(run({"ridge", "inspect", "resnet18", "--shape=64x64", "--json"}).out)["macs"]);
  EXPECT_NEAR(share, 100, 1e-6);
  EXPECT_GE(fused, 17U);
  EXPECT_NE(engine["counters"].empty(), !engine.contains("why_no_counters"));

  double end = 0;
  std::size_t spans = 0;
  const Json trace = Json::parse(read_file(folder_.path("trace.json")));
  for (const Json& event : trace["traceEvents"]) {
    if (event["ph"] != "X") continue;
    EXPECT_GE(event["ts"].get<double>(), end);
    end = event["ts"].get<double>() + event["dur"].get<double>();
    ++spans;
  }
  EXPECT_EQ(spans, engine["layers"].size());
}

TEST_F(Profile, KeepsALayersNameAsText) {
  const std::string model =
      folder_.write("net.param", "7767517\n2 2\nInput in 0 1 x 0=8 1=8 2=4\nConvolution =1+1 1 1 x y 0=4 1=1 6=16\n");
  EXPECT_THAT(profile({model, "--csv"}), HasSubstr("\nsimd,\"'=1+1\",\"'=1+1\",conv,ic4ih8oc4kh1,simd,direct,,"));
  EXPECT_EQ(csv_line({"-1.5", "-1+2", " @a", "a\"b,c", "two\nlines", ""}),
            "-1.5,\"'-1+2\",\"' @a\",\"a\"\"b,c\",\"two\nlines\",\n");
  EXPECT_THAT(profile({model, "--engine=simd,reference"}),
              testing::AllOf(HasSubstr("Side by side"), HasSubstr("Most to win: =1+1"), HasSubstr("Energy: ")));
}

TEST_F(Profile, SetsAFrameworksOwnTimesBesideTheSameLayers) {
  const ScopedVariable engines("RIDGE_DATA_DIR", installed_engines());
  for (const char* name : {"onnxruntime", "ncnn"}) {
    if (!installed_version(find_named(frameworks(), "framework", name))) {
      GTEST_SKIP() << name << " is not installed; see ./run test";
    }
  }
  const Json document = Json::parse(profile({"squeezenet", "--shape=67x67", "--engine=onnxruntime,ncnn", "--json"}));
  ASSERT_EQ(document["engines"].size(), 2U);
  for (const Json& engine : document["engines"]) ASSERT_FALSE(engine.contains("error")) << engine["error"];
  std::set<std::string> convolutions;
  for (const Json& layer : document["engines"][0]["layers"]) {
    if (layer["kind"].get<std::string>().ends_with("Conv")) convolutions.insert(layer["group"].get<std::string>());
  }
  EXPECT_EQ(convolutions.size(), 26U);
  EXPECT_THAT(convolutions, Contains("fire2/expand3x3"));
  EXPECT_TRUE(document["engines"][1]["layers"].empty());
  EXPECT_GT(document["engines"][1]["run_ms"], 0);
}

TEST_F(Profile, RefusesBadOptionsBeforeItMeasures) {
  expect_refusal({"ridge", "profile", "alexnet", "--json", "--csv"}, "choose one");
  expect_refusal({"ridge", "profile", "alexnet", "--engine=simd,simdd"}, "did you mean 'simd'");
  expect_refusal({"ridge", "profile", "alexnet", "--trace", folder_.path("no/trace.json")}, "no/trace.json");
}

}  // namespace
}  // namespace ridge
