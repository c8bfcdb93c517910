#include <nlohmann/json.hpp>
#include <set>

#include "bench/engines/installation.h"
#include "bench/hardware/roofline.h"
#include "kernels/core/descriptor.h"
#include "kernels/providers/registry.h"
#include "kernels/runtime/runtime.h"
#include "kernels/validation/standalone_kernel.h"
#include "models/formats/onnx/modules.h"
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
  for (const char* name : {"onnxruntime", "ncnn", "tflite", "opencv"}) {
    if (!installed_version(find_named(frameworks(), "framework", name))) {
      GTEST_SKIP() << name << " is not installed; see ./run test";
    }
  }
  const Json document =
      Json::parse(profile({"squeezenet", "--shape=67x67", "--engine=onnxruntime,ncnn,tflite,opencv", "--json"}));
  ASSERT_EQ(document["engines"].size(), 4U);
  for (const Json& engine : document["engines"]) ASSERT_FALSE(engine.contains("error")) << engine["error"];
  for (const int engine : {0, 1}) {
    std::set<std::string> convolutions;
    for (const Json& layer : document["engines"][engine]["layers"]) {
      if (layer["kind"].get<std::string>().find("Conv") != std::string::npos)
        convolutions.insert(layer["group"].get<std::string>());
    }
    EXPECT_EQ(convolutions.size(), 26U);
    EXPECT_THAT(convolutions, Contains("fire2/expand3x3"));
  }
  EXPECT_GE(document["engines"][2]["layers"].size(), 26U);
  EXPECT_GT(document["engines"][2]["total"]["ms"], 0);
  EXPECT_TRUE(document["engines"][3]["layers"].empty());
  EXPECT_GT(document["engines"][3]["run_ms"], 0);
}

TEST(ModulePaths, ComeFromEitherOfPyTorchsExporters) {
  using onnx_format::module_path;
  EXPECT_EQ(module_path("node_MatMul_3", "['', 'blocks', 'blocks.5', 'blocks.5.mlp', 'blocks.5.mlp.fc2', 'linear_23']"),
            "blocks.5.mlp.fc2");
  EXPECT_EQ(module_path("node_silu", "['', 'model.13', 'model.13.cv2', 'act', 'silu_39']"), "model.13.cv2.act");
  EXPECT_EQ(module_path("/encoder/layer.2/output/dense/MatMul", ""), "encoder.layer.2.output.dense");
  EXPECT_EQ(module_path("/layer1/layer1.0/conv1/Conv", ""), "layer1.0.conv1");
  EXPECT_EQ(module_path("fire2/squeeze", ""), "");
}

TEST_F(Profile, OpensWithTheBlocksThatTakeLongest) {
  const std::string text = profile({"deit_tiny"});
  EXPECT_LE(text_width(text), 120U) << text;
  EXPECT_LT(std::ranges::count(text, '\n'), 40) << text;
  EXPECT_LT(text.find("Most to win"), text.find("of roofline"));
  const Json engine = Json::parse(profile({"deit_tiny", "--json"}))["engines"][0];
  const Json& first = engine["blocks"][0];
  EXPECT_EQ(first["count"], 12);
  EXPECT_THAT(first["name"].get<std::string>(), HasSubstr("[1-12]"));
  EXPECT_GT(std::ranges::count(profile({"deit_tiny", "--layers"}), '\n'), std::ssize(engine["layers"]));
}

TEST_F(Profile, AddsUpLayersThatAreNumberedWithLetters) {
  EXPECT_THAT(profile({"resnet18", "--shape=64x64", "--json"}), HasSubstr("res[5a-5b]_branch[2a-2b]"));
}

TEST_F(Profile, BoundsATranscendentalFunctionByItsOwnRate) {
  const std::string model = folder_.write("net.param", "7767517\n2 2\nInput in 0 1 x 0=64 1=64 2=4\nGELU g 1 1 x y\n");
  const Json engine = Json::parse(profile({model, "--json"}))["engines"][0];
  const Json& layer = engine["layers"].at(0);
  EXPECT_EQ(layer["function"], "gelu");
  EXPECT_EQ(layer["bound"], "compute");
  const double least_ms =
      1e-6 * 64 * 64 * 4 *
      (1 / engine["billions_a_second"]["gelu"].get<double>() + 1 / engine["peak_gflops"].get<double>());
  EXPECT_NEAR(layer["ms"].get<double>() * layer["ceiling_percent"].get<double>() / 100, least_ms, 1e-6 * least_ms);
}

TEST_F(Profile, RefusesBadOptionsBeforeItMeasures) {
  expect_refusal({"ridge", "profile", "alexnet", "--json", "--csv"}, "choose one");
  expect_refusal({"ridge", "profile", "alexnet", "--engine=simd,simdd"}, "did you mean 'simd'");
  expect_refusal({"ridge", "profile", "alexnet", "--trace", folder_.path("no/trace.json")}, "no/trace.json");
}

}  // namespace
}  // namespace ridge
