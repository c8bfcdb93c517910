#include <fmt/core.h>

#include <cmath>

#include "bench/networks/unread_file.h"
#include "bench/validation/cross_check.h"
#include "graphs/ir/builder.h"
#include "test/bench/networks/onnx_files.h"
#include "test/helpers/benchmark_test.h"

namespace ridge {
namespace {

using testing::AllOf;
using testing::Each;
using Words = std::vector<std::string>;

// ONNX Runtime is the one real framework. Under the name openvino, it also stands in for a second.
class UnreadModels : public BenchmarkTest {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(python_)) GTEST_SKIP() << "onnxruntime is not installed; see ./run test";
    install("onnxruntime");
  }

  // `script` runs in the worker before its adapter.
  void install(const std::string& name, const std::string& script = "") const {
    const std::string start = folder_.write("start_" + name + ".py", "import os, runpy, sys, numpy\n" + script + R"(
sys.argv = [sys.argv[-2], "onnxruntime"]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__"))");
    folder_.write("data/engines/" + name + "/installed.txt", "ridge engine v1\n0.1\n");
    const std::string python = folder_.write(
        "data/engines/" + name + "/python/bin/python",
        fmt::format("#!/bin/sh\ntouch '{}'\nexec '{}' -B '{}' \"$@\"\n", started_, python_.string(), start));
    std::filesystem::permissions(python, std::filesystem::perms::owner_all);
  }

  static Words sweep(const std::string& model, Words options) {
    options.insert(options.begin(), {"ridge-networks", "--model=" + model, "--cores=1", "--threads=1"});
    return options;
  }

  const Path python_ = installed_engines() / "engines/onnxruntime/python/bin/python";
  const std::string started_ = folder_.path("started");
  const std::string dft_ =
      folder_.write("dft.onnx", SmallOnnxFile().input("x", "batch,n,1").node("DFT", {"x"}, "y").bytes());
};

TEST_F(UnreadModels, GetAnUncheckedTimeFromOneFrameworkThatNeverWins) {
  Words command = sweep(dft_, {"--engine=simd,onnxruntime", "--dim=n=8", "--batch=2"});
  const Json rows = report(command)["benchmarks"];
  EXPECT_THAT(error_of(rows[0]), AllOf(testing::StartsWith("skipped: "), HasSubstr("unsupported operators: DFT")));
  EXPECT_EQ(rows[1]["name"], "dft/onnxruntime/f32/shape:8x1/batch:2/cores:1/threads:1/n:8/manual_time");
  EXPECT_THAT(rows[1].value("label", ""), AllOf(HasSubstr("unchecked"), HasSubstr("the file as it is")));
  EXPECT_NEAR(rows[1].value("items_per_second", 0.0) * rows[1].value("real_time", 0.0), 2000, 1e-3);
  for (const char* unknown : {"max_error", "macs", "weights", "gflops"}) EXPECT_FALSE(rows[1].contains(unknown));
  EXPECT_THAT(last_.out, AllOf(HasSubstr("it cannot win"), Not(testing::ContainsRegex("\\* *\n"))));

  const std::string file = folder_.path("report.json");
  ASSERT_EQ(run({"ridge", "report", file, "-o", folder_.path("report.md")}).status, 0);
  EXPECT_THAT(read_file(folder_.path("report.md")),
              AllOf(HasSubstr("1 row went unchecked"), Not(HasSubstr("fastest"))));
  EXPECT_EQ(run({"ridge", "compare", file, file}).status, 0);
  EXPECT_EQ(run({"ridge", "merge", file}).status, 0);
  command.emplace_back("--resume");
  EXPECT_EQ(report(command)["benchmarks"][0]["real_time"], rows[1]["real_time"]);
}

TEST_F(UnreadModels, AreCheckedByASecondFrameworkThatWasNotAskedFor) {
  const Words command = sweep(dft_, {"--engine=onnxruntime", "--input-shape=x=1x8x1"});
  install("openvino");
  const Json row = report(command)["benchmarks"][0];
  EXPECT_THAT(row.value("label", ""), AllOf(HasSubstr("checked against openvino"), Not(HasSubstr("unchecked"))));
  EXPECT_LT(row.value("max_error", 1.0), 1e-6);

  install("openvino", "save = numpy.save\nnumpy.save = lambda file, values: save(file, 2 * values)");
  EXPECT_THAT(error_of(report(command, 1)["benchmarks"][0]), HasSubstr("wrong answer, here or in openvino"));
}

TEST_F(UnreadModels, ThatDrawRandomNumbersAreUnchecked) {
  install("openvino");
  const std::string noise =
      folder_.write("noise.onnx", SmallOnnxFile().input("x", "1,8").node("RandomUniformLike", {"x"}, "y").bytes());
  EXPECT_THAT(report(sweep(noise, {"--engine=onnxruntime"}))["benchmarks"][0].value("label", ""),
              AllOf(HasSubstr("unchecked"), HasSubstr("random")));
}

TEST_F(UnreadModels, StartNoEngineToBeListedOrFilteredOut) {
  Words command = sweep(dft_, {"--engine=simd,onnxruntime", "--dim=n=4,8"});
  EXPECT_EQ(list(command).size(), 4);
  command.emplace_back("--benchmark_filter=simd");
  report(command);
  expect_refusal(sweep(dft_, {"--engine=onnxruntime"}), "--dim=n=");
  expect_refusal(sweep(dft_, {"--engine=simd", "--dim=n=8"}), "add --engine=onnxruntime");
  expect_refusal(sweep(folder_.write("cut.onnx", read_file(dft_).substr(0, 30)), {}), "cut short");
  EXPECT_FALSE(std::filesystem::exists(started_));
}

TEST_F(UnreadModels, ThatNoFrameworkRunsAreBadInput) {
  const std::string odd = folder_.write("odd.onnx", SmallOnnxFile().input("x", "1,8").node("Odd", {"x"}, "y").bytes());
  expect_refusal(sweep(odd, {"--engine=simd,onnxruntime"}), "unsupported operators: Odd; onnxruntime refuses the file");
}

TEST(SeededByName, GivesIntegersThatAnyUseAllows) {
  Builder builder;
  for (const char* name : {"input_ids", "attention_mask", "token_type_ids", "length"}) {
    builder.input(name, {1, 64}, false, DataType::i64);
  }
  const std::vector<Tensor> inputs = seeded_by_name(builder.graph());
  EXPECT_THAT(inputs[0].integers, AllOf(Each(AllOf(testing::Ge(0), testing::Le(3))), Contains(0), Contains(3)));
  for (const int i : {1, 2, 3}) EXPECT_THAT(inputs[i].integers, Each(1));
}

TEST(CrossCheck, AllowsWhatBothFrameworksShareAndNothingElse) {
  const auto verdict = [](const Tensor& actual, const Tensor& expected) -> std::string {
    const std::optional<AccuracyCheck> found = cross_check({actual}, {expected}, Precision::f32);
    if (!found) return "nothing";
    return found->holds() ? "same" : "other";
  };
  EXPECT_EQ(verdict({{1, 3}, {1, NAN, HUGE_VALF}}, {{3}, {1.0001F, NAN, HUGE_VALF}}), "same");
  EXPECT_EQ(verdict({{2}, {1, NAN}}, {{2}, {1, 2}}), "other");
  EXPECT_EQ(verdict({{2}, {1, 2}}, {{2}, {1, 2.1F}}), "other");
  EXPECT_EQ(verdict({.shape = {0}}, {{1}, {1}}), "other");
  EXPECT_EQ(verdict({.shape = {0}}, {.shape = {0}}), "nothing");
  EXPECT_EQ(verdict({{1}, {NAN}}, {{1}, {NAN}}), "nothing");
}

}  // namespace
}  // namespace ridge
