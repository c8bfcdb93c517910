#include "kernels/core/provider.h"
#include "kernels/providers/registry.h"
#include "support/system/machine.h"
#include "test/helpers/benchmark_test.h"

namespace ridge {
namespace {

class OnDevices : public BenchmarkTest {
 protected:
  std::string model_ = "--model=" + folder_.write("one.param",
                                                  "7767517\n2 2\nInput in 0 1 x 0=48 1=48 2=64\n"
                                                  "Convolution c 1 1 x y 0=64 1=3 4=1 6=36864\n");
  ScopedVariable as_for_users_{"POCL_WORK_GROUP_SPECIALIZATION", "1"};
};

TEST_F(OnDevices, ChoicesEnterTheNamesOfTheRowsThatTheyChange) {
  EXPECT_THAT(list({"ridge-kernels", "--provider=simd,opencl", "--shapes=m8n8k8", "--threads=1", "--cold", "--device=0",
                    "--algorithm=GPU_form,cpu_form"}),
              ElementsAre("gemm/simd/f32/m8n8k8/batch:1/threads:1/cold:1/real_time",
                          "gemm/opencl/f32/m8n8k8/batch:1/threads:1/algorithm:gpu_form/device:0/cold:1/real_time",
                          "gemm/opencl/f32/m8n8k8/batch:1/threads:1/algorithm:cpu_form/device:0/cold:1/real_time"));
  EXPECT_THAT(
      list({"ridge-networks", model_, "--engine=opencl", "--cores=1", "--device=Portable Computing"}),
      ElementsAre("one/opencl/f32/shape:48x48/batch:1/cores:1/threads:1/device:Portable_Computing/manual_time"));
}

TEST_F(OnDevices, AReportNamesTheDeviceAndUsesItsPeaks) {
  measure_peaks();
  for (const std::vector<std::string>& command :
       {std::vector<std::string>{"ridge-kernels", "--provider=opencl", "--shapes=m64n64k64", "--threads=1", "--cold"},
        {"ridge-networks", model_, "--engine=opencl", "--threads=1"}}) {
    const Json json = report(command);
    for (const char* key : {"opencl_device", "opencl_driver", "opencl_platform", "opencl_memory_gbps_1"}) {
      EXPECT_NE(json["context"].value(key, ""), "") << key;
    }
    const Json& row = json["benchmarks"][0];
    EXPECT_NEAR(row["gflops"].get<double>() * 100 / row["peak_percent"].get<double>(),
                std::stod(json["context"]["opencl_peak_gflops_1"].get<std::string>()), 0.06);
  }
}

// A clock that stopped once the work was queued would give one time for any amount of it, far below the device's.
TEST_F(OnDevices, TimeFollowsTheWork) {
  std::vector<std::vector<std::string>> commands = {{"ridge-kernels", "--provider=opencl", "--shapes=m512n512k512"},
                                                    {"ridge-networks", "--engine=opencl", model_}};
  if (find_provider("clblast").available())
    commands.push_back({"ridge-kernels", "--provider=clblast", "--shapes=m128n128k256"});
  for (std::vector<std::string>& sweep : commands) {
    sweep.insert(sweep.end(), {"--device=pocl", "--threads=1", "--batch=1,32", "--benchmark_time_unit=ms"});
    const Json rows = report(sweep)["benchmarks"];
    EXPECT_LT(rows[1]["kernel_ms"].get<double>(), 10 * rows[1]["real_time"].get<double>());  // of other runs
    EXPECT_GT(rows[1]["kernel_ms"].get<double>(), 2 * rows[0]["kernel_ms"].get<double>()) << sweep[1];
  }
}

TEST_F(OnDevices, ThreadsAndCoresLimitACpuDevice) {
  const std::string cpus = std::to_string(machine().cpus.size());
  const Json rows = report({"ridge-networks", model_, "--engine=opencl", "--device=pocl", "--cores=1," + cpus,
                            "--threads=1," + cpus})["benchmarks"];
  for (const Json& row : rows) {
    const bool limited = &row != &rows.back();
    EXPECT_EQ(row["compute_units"], limited ? 1 : machine().cpus.size());
    EXPECT_LT(row["cpu_percent"].get<double>(), 100 * row["compute_units"].get<double>() + 50);
  }
  const Json kernels = report(
      {"ridge-kernels", "--provider=opencl", "--device=pocl", "--shapes=m8n8k8", "--threads=1," + cpus})["benchmarks"];
  EXPECT_EQ(kernels.front()["compute_units"], 1);
  EXPECT_EQ(kernels.back()["compute_units"], machine().cpus.size());
}

TEST_F(OnDevices, NoPlatformOrNoDeviceIsARowWithThatReason) {
  const auto expect_reason = [&](const char* reason) {
    for (const std::vector<std::string>& command :
         {std::vector<std::string>{"ridge-kernels", "--provider=opencl,simd", "--shapes=m8n8k8", "--threads=1"},
          {"ridge-networks", model_, "--engine=opencl,simd", "--device=0"}}) {
      const Json rows = report(command)["benchmarks"];
      EXPECT_THAT(error_of(rows[0]), testing::StartsWith(std::string("skipped: ") + reason));
      EXPECT_EQ(error_of(rows[1]), "");
    }
    EXPECT_THAT(run({"ridge", "info"}).out, HasSubstr(reason));
    expect_refusal({"ridge", "inspect", "squeezenet", "--stage=plan", "--engine=opencl"}, reason);
  };
  {
    const ScopedVariable drivers("OCL_ICD_VENDORS", folder_.path());
    expect_reason("no OpenCL platform");
  }
  const ScopedVariable drivers("OCL_ICD_VENDORS", "pocl.icd");
  const ScopedVariable devices("POCL_DEVICES", "none");
  expect_reason("no OpenCL device");
}

TEST_F(OnDevices, AFailedBuildIsAFailedRowWithTheLog) {
  const ScopedVariable flags("POCL_EXTRA_BUILD_FLAGS", "-DVector=misspelt+");
  const Json rows = report({"ridge-networks", model_, "--engine=opencl,simd", "--device=pocl"}, 1)["benchmarks"];
  EXPECT_THAT(error_of(rows[0]), testing::AllOf(HasSubstr("does not build"), HasSubstr("vectors.cl")));
  EXPECT_EQ(error_of(rows[1]), "");
}

TEST_F(OnDevices, RowsThatAreFilteredOutStartNoDriver) {
  const Json json = report({"ridge-kernels", "--shapes=m8n8k8", "--threads=1", "--benchmark_filter=simd"});
  EXPECT_FALSE(json["context"].contains("opencl_device"));
}

TEST_F(OnDevices, InfoListsThemWithTheirPeaks) {
  measure_peaks();
  const Json device = Json::parse(run({"ridge", "info", "--json"}).out)["opencl_devices"].at(0);
  EXPECT_NE(device["driver"], "");
  EXPECT_GT(device["peak_gflops"].get<double>(), 0);
  EXPECT_GT(device["memory_gbps"].get<double>(), 0);
}

TEST_F(OnDevices, ANameThatOnlyAnotherEngineKnowsIsARowWithTheReason) {
  const Json rows = report({"ridge-networks", model_, "--engine=opencl,ncnn,simd", "--device=vulkan"})["benchmarks"];
  EXPECT_THAT(error_of(rows[0]), testing::StartsWith("skipped: no OpenCL device matches 'vulkan'"));
  EXPECT_EQ(error_of(rows[2]), "");
  EXPECT_EQ(list({"ridge-networks", model_, "--engine=simd", "--device=0"}).size(), 1);
  expect_refusal({"ridge-networks", model_, "--engine=simd", "--device=vulkan"}, "simd runs only on the CPU");
}

TEST_F(OnDevices, BadChoicesAreRefusedInOneLine) {
  expect_refusal({"ridge-kernels", "--device=99"}, "the devices are 0 (");
  expect_refusal({"ridge-networks", "--device=abacus"}, "no OpenCL device matches 'abacus'");
  expect_refusal({"ridge", "run", "squeezenet", "--engine=opencl", "--device=99"}, "no OpenCL device matches");
  expect_refusal({"ridge-kernels", "--provider=opencl", "--algorithm=gpuform"}, "did you mean 'gpu_form'");
  expect_refusal({"ridge-networks", "--engine=simd", "--algorithm=gpu_form"}, "belongs to opencl");
}

}  // namespace
}  // namespace ridge
