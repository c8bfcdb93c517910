#include <filesystem>

#include "bench/engines/installation.h"
#include "test/bench/networks/onnx_files.h"
#include "test/helpers/benchmark_test.h"

namespace ridge {
namespace {

using testing::AllOf;
using testing::StartsWith;

class DeviceNames : public BenchmarkTest {
 protected:
  // What each row's name has after its threads.
  std::vector<std::string> segments(const std::string& engines, const std::string& device) const {
    std::vector<std::string> names = list({"ridge-networks", "--model=squeezenet", "--engine=" + engines, device});
    for (std::string& name : names) name = split(name, '/').at(7);
    return names;
  }
};

TEST_F(DeviceNames, EnterOnlyTheRowsOfTheEnginesThatUseThem) {
  const std::string engines = "simd,tflite,ncnn,onnxruntime,pytorch";
  const std::string none = "manual_time";
  EXPECT_THAT(segments(engines, "--device=Vulkan"), ElementsAre(none, none, "device:vulkan", none, none));
  EXPECT_THAT(segments(engines, "--device=cuda:1"), ElementsAre(none, none, none, "device:cuda_1", "device:cuda_1"));
  EXPECT_THAT(segments(engines, "--device=tensorrt"), ElementsAre(none, none, none, "device:tensorrt", none));
  EXPECT_THAT(segments(engines, "--device=gpu"), ElementsAre(none, none, "device:gpu", "device:gpu", "device:gpu"));
  EXPECT_THAT(segments(engines, "--device=cpu"), testing::Each(none));
}

TEST_F(DeviceNames, AreBadInputIfNoChosenEngineKnowsThem) {
  expect_refusal({"ridge-networks", "--engine=ncnn,simd", "--device=cuda"}, "ncnn knows only cpu, gpu, vulkan");
  expect_refusal({"ridge-networks", "--engine=pytorch", "--device=cuda:x"}, "no chosen engine can use 'cuda:x'");
  expect_refusal({"ridge", "profile", "squeezenet", "--engine=pytorch", "--device=tensorrt"}, "no chosen engine");
}

// The installed frameworks, which are built for the CPU.
class DevicesOfFrameworks : public BenchmarkTest {
 protected:
  void SetUp() override { setenv("RIDGE_DATA_DIR", installed_engines().c_str(), 1); }

  static bool has(const std::string& name) {
    return installed_version(find_named(frameworks(), "framework", name)).has_value();
  }

  Json sweep(std::vector<std::string> options) {
    options.insert(options.begin(), {"ridge-networks", "--model=" + model_, "--threads=1"});
    return report(options);
  }

  std::string reason(const std::string& engine, const std::string& device) {
    return error_of(sweep({"--engine=" + engine, "--device=" + device})["benchmarks"][0]);
  }

  std::string model_ = folder_.write("one.param",
                                     "7767517\n2 2\nInput in 0 1 x 0=6 1=6 2=4\n"
                                     "Convolution c 1 1 x y 0=4 1=3 6=144\n");
};

TEST_F(DevicesOfFrameworks, NcnnRunsOnVulkanInThePrecisionOfTheRow) {
  if (!has("ncnn")) GTEST_SKIP() << "ncnn is not installed; see ./run test";
  const Json json = sweep({"--engine=ncnn", "--device=vulkan", "--precision=f32,f16"});
  const Json& single = json["benchmarks"][0];
  const Json& half = json["benchmarks"][1];
  if (error_of(single).starts_with("skipped: no Vulkan device")) GTEST_SKIP() << "there is no Vulkan driver";
  EXPECT_LT(single.value("max_error", 1.0), 1e-5) << single;
  EXPECT_GT(half.value("precision_error", 0.0), 1e-5) << half;
  EXPECT_THAT(half.value("label", ""), HasSubstr("f16 storage"));
  const std::string label = single.value("label", "");
  EXPECT_THAT(label, AllOf(HasSubstr("Vulkan on " + json["context"].at("vulkan_device").get<std::string>()),
                           HasSubstr("no layer on the host, f32 storage, f32 arithmetic")));
  EXPECT_TRUE(single.contains("gflops"));
  EXPECT_FALSE(single.contains("peak_percent"));
  if (json["context"]["vulkan_device_type"] != "cpu") return;
  EXPECT_THAT(label, HasSubstr("which is a CPU device"));
  EXPECT_THAT(reason("ncnn", "gpu"), StartsWith("skipped: no Vulkan GPU"));
}

// Around -3 the tanh formula is off by a tenth.
TEST_F(DevicesOfFrameworks, NcnnSpellsGeluOutIfItsShaderIsTooCoarse) {
  if (!has("ncnn")) GTEST_SKIP() << "ncnn is not installed; see ./run test";
  model_ = folder_.write("gelu.param",
                         "7767517\n3 3\nInput in 0 1 x 0=2 1=2 2=4\nClip c 1 1 x y 0=-3.0 1=-2.9\nGELU g 1 1 y z\n");
  const Json row = sweep({"--engine=ncnn", "--device=vulkan"})["benchmarks"][0];
  if (error_of(row).starts_with("skipped: no Vulkan device")) GTEST_SKIP() << "there is no Vulkan driver";
  EXPECT_THAT(row.value("label", ""), AllOf(HasSubstr("GELU by erf"), HasSubstr("no layer on the host"))) << row;
}

TEST_F(DevicesOfFrameworks, WithoutADriverNcnnDoesNotUseTheCpu) {
  if (!has("ncnn")) GTEST_SKIP() << "ncnn is not installed; see ./run test";
  const ScopedVariable drivers("VK_ICD_FILENAMES", folder_.path("none.json"));
  EXPECT_THAT(reason("ncnn", "vulkan"), StartsWith("skipped: no Vulkan device"));
}

TEST_F(DevicesOfFrameworks, OnnxRuntimeSaysWhatItsBuildLacksInEveryCommand) {
  if (!has("onnxruntime")) GTEST_SKIP() << "onnxruntime is not installed; see ./run test";
  EXPECT_THAT(reason("onnxruntime", "tensorrt"), StartsWith("skipped: this build of onnxruntime has no Tensorrt"));
  const Outcome outcome = run({"ridge", "run", model_, "--engine=onnxruntime", "--device=cuda"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("has no CUDAExecutionProvider"));
}

TEST_F(DevicesOfFrameworks, PytorchSaysWhatItsBuildLacks) {
  if (!has("pytorch")) GTEST_SKIP() << "pytorch is not installed; see ./run test-engines";
  EXPECT_THAT(reason("pytorch", "cuda"), StartsWith("skipped: this build of PyTorch has no CUDA"));
}

// The installed onnxruntime lends its Python and its NumPy, and nothing is in the data folder.
class OwnBuildsOfFrameworks : public BenchmarkTest {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(python_)) GTEST_SKIP() << "onnxruntime is not installed; see ./run test";
    folder_.write("modules/onnxruntime.py",
                  read_file(repository_root() / "test/bench/engines/onnxruntime_stand_in.py"));
  }

  Json row_with(const std::string& fault, const std::string& device = "cuda") {
    const ScopedVariable chosen("FAULT", fault);
    return report(
        {"ridge-networks", "--model=" + model_, "--engine=onnxruntime", "--device=" + device})["benchmarks"][0];
  }

  Json listed(const std::string& name) const {
    const Json all = Json::parse(run({"ridge", "engines", "--json"}).out);
    return *std::find_if(all.begin(), all.end(), [&](const Json& row) { return row["name"] == name; });
  }

  const std::string python_ = installed_engines() / "engines/onnxruntime/python/bin/python";
  const std::string model_ =
      folder_.write("relu.onnx", SmallOnnxFile().input("input", "1,64").node("Relu", {"input"}, "y").bytes());
  const ScopedVariable own_{"RIDGE_PYTHON_ONNXRUNTIME", python_};
  const ScopedVariable modules_{"PYTHONPATH", folder_.path("modules")};
};

TEST_F(OwnBuildsOfFrameworks, NeedNoInstallAndGiveTheirVersion) {
  const Json engine = listed("onnxruntime");
  EXPECT_EQ(engine["available"], true);
  EXPECT_EQ(engine["version"], "9.8.7");
  EXPECT_EQ(engine["python"], python_);
}

TEST_F(OwnBuildsOfFrameworks, SayWhyTheyCannotBeImported) {
  const ScopedVariable without_module("RIDGE_PYTHON_PYTORCH", python_);
  const ScopedVariable without_python("RIDGE_PYTHON_ONNXRUNTIME", folder_.path("nothing"));
  const Json engine = listed("pytorch");
  EXPECT_EQ(engine["available"], false);
  EXPECT_THAT(engine.value("reason", ""),
              AllOf(StartsWith("RIDGE_PYTHON_PYTORCH"), HasSubstr("No module named 'torch'")));
  const Json rows = report({"ridge-networks", "--model=" + model_, "--benchmark_filter=onnxruntime"})["benchmarks"];
  EXPECT_THAT(error_of(rows.at(0)),
              AllOf(StartsWith("skipped: RIDGE_PYTHON_ONNXRUNTIME"), HasSubstr("no such program")));
}

TEST_F(OwnBuildsOfFrameworks, AGpuRowWaitsForTheDeviceAndHasNoPeak) {
  const Json row = row_with("");
  EXPECT_EQ(row.value("max_error", 1.0), 0) << row;
  EXPECT_THAT(row.value("label", ""), AllOf(HasSubstr("onnxruntime 9.8.7; CUDA on "), HasSubstr(", a CUDA graph")));
  EXPECT_FALSE(row.contains("peak_percent"));
}

TEST_F(OwnBuildsOfFrameworks, OnlyShapesMayBeLeftToTheCpu) {
  EXPECT_THAT(row_with("shapes").value("label", ""), HasSubstr("no CUDA graph, 1 layer (Concat) on the host"));
  EXPECT_THAT(error_of(row_with("session")), HasSubstr("cannot start its CUDAExecutionProvider, and fell back to CPU"));
  EXPECT_THAT(error_of(row_with("layer")), HasSubstr("fell back to CPUExecutionProvider for 1 layer (Resize)"));
  EXPECT_THAT(error_of(row_with("declined", "tensorrt")), HasSubstr("fell back to CUDAExecutionProvider for 1 layer"));
}

}  // namespace
}  // namespace ridge
