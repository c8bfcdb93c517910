#include "kernels/providers/opencl/api.h"  // first, for the version of OpenCL

#include <clblast.h>
#include <fmt/core.h>

#include "kernels/providers/clblast/algorithms.h"
#include "kernels/providers/clblast/tuner_results.h"
#include "test/helpers/benchmark_test.h"

namespace ridge {
namespace {

class ClblastTuning : public BenchmarkTest {
 protected:
  using Trial = std::pair<double, clblast::KernelParameters>;

  // As a tuner writes it, with the keys that Ridge reads.
  void write_results(const std::string& family, const std::vector<Trial>& trials, const std::string& device,
                     const std::string& precision = "32") {
    Json file = {{"kernel_family", family}, {"precision", precision}, {"device", device}};
    for (const auto& [time, parameters] : trials)
      file["results"].push_back({{"time", time}, {"parameters", parameters}});
    folder_.write(fmt::format("clblast_{}_{}.json", family, precision), file.dump());
  }

  clblast::KernelParameters in_use(const std::string& kernel) const {
    clblast::KernelParameters parameters;
    EXPECT_EQ(::clblast::RetrieveParameters(session_.device(), kernel, ::clblast::Precision::kSingle, parameters),
              ::clblast::StatusCode::kSuccess);
    return parameters;
  }

  const Path results_ = folder_.path("");
  const opencl::Session& session_ = opencl::Session::open({}, 1);
  const std::string device_ = session_.info().name;
};

TEST_F(ClblastTuning, TakesTheFastestOfAllStagesForThisDeviceInF32) {
  write_results("xgemm_1", {{3, {{"MWG", 16}}}, {2, {{"MWG", 32}}}}, "A GPU");
  write_results("xgemm_11", {{4, {{"MWG", 8}}}, {1.5, {{"MWG", 64}}}}, "A GPU  ");
  write_results("xgemm_2", {{1, {{"MWG", 128}}}}, "Another GPU");
  write_results("xgemm_2", {{1, {{"MWG", 256}}}}, "A GPU", "16");
  write_results("xgemm_direct_1", {{9, {{"WGD", 8}}}}, "A GPU");
  write_results("gemm_routine", {{0.1, {{"XGEMM_MIN_INDIRECT_SIZE", 576}}}}, "A GPU");
  write_results("gemm_routine_single_size", {{0, {{"XGEMM_MIN_INDIRECT_SIZE", 1}}}}, "A GPU");
  write_results("xaxpy", {{1, {{"WGS", 64}}}}, "A GPU");
  const std::map<std::string, clblast::KernelParameters> expected = {
      {"GemmRoutine", {{"XGEMM_MIN_INDIRECT_SIZE", 576}}}, {"Xgemm", {{"MWG", 64}}}, {"XgemmDirect", {{"WGD", 8}}}};
  EXPECT_EQ(clblast::read_tuner_results(results_, "A GPU"), expected);
}

TEST_F(ClblastTuning, TheLibraryGetsTheParameters) {
  const clblast::KernelParameters usual = in_use("Xgemv");
  // The second round leaves the library as it was.
  for (const clblast::KernelParameters& parameters : {{{"WGS1", usual.at("WGS1") / 2}, {"WPT1", 2}}, usual}) {
    write_results("xgemv", {{1, parameters}}, device_);
    EXPECT_THAT(clblast::use_tuner_results(session_, results_), ElementsAre("Xgemv"));
    EXPECT_EQ(in_use("Xgemv"), parameters);
  }
}

TEST_F(ClblastTuning, RefusesWhatItCannotUse) {
  const auto refusal = [&](const Path& folder) {
    return input_error([&] { clblast::use_tuner_results(session_, folder); });
  };
  EXPECT_THAT(refusal(results_ / "absent"), HasSubstr("No such file"));
  EXPECT_THAT(refusal(results_), HasSubstr("has no files from CLBlast's tuners"));
  write_results("xgemv", {{1, {{"WGS1", 32}}}}, device_);
  EXPECT_THAT(refusal(results_), HasSubstr("the results for Xgemv lack a parameter"));
  folder_.write("clblast_copy_32.json", R"({"kernel_family": "copy", "results": [)");
  EXPECT_THAT(refusal(results_), HasSubstr("clblast_copy_32.json: it is not the result of one of CLBlast's tuners"));
}

TEST_F(ClblastTuning, ARowSaysWhetherItIsTuned) {
  const ScopedVariable tuning("RIDGE_CLBLAST_TUNING", results_);
  const std::vector<std::string> sweep = {"ridge-kernels", "--provider=clblast", "--shapes=m5n9k7", "--threads=1"};
  const Outcome refused = run(sweep);
  EXPECT_NE(refused.status, 0);
  EXPECT_THAT(refused.out + refused.err, HasSubstr("RIDGE_CLBLAST_TUNING"));
  write_results("xgemv", {{1, in_use("Xgemv")}}, "Another GPU");
  EXPECT_THAT(report(sweep)["benchmarks"][0].value("label", ""), testing::EndsWith("; not tuned for this device"));
  write_results("xgemv", {{1, in_use("Xgemv")}}, device_);
  EXPECT_THAT(report(sweep)["benchmarks"][0].value("label", ""), testing::EndsWith("; tuned Xgemv"));
}

}  // namespace
}  // namespace ridge
