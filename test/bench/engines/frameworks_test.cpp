#include <fmt/format.h>

#include "bench/engines/installation.h"
#include "bench/engines/model_export.h"
#include "bench/validation/network_check.h"
#include "graphs/execution/executor.h"
#include "graphs/ir/rewriting.h"
#include "kernels/providers/registry.h"
#include "models/data/seeded_inputs.h"
#include "models/formats/registry.h"
#include "support/error.h"
#include "support/io/npy.h"
#include "support/system/machine.h"
#include "test/bench/networks/onnx_files.h"
#include "test/helpers/acceptance.h"
#include "test/helpers/benchmark_test.h"
#include "test/helpers/sample_graphs.h"

namespace ridge {
namespace {

// Each real framework, where ./run has installed it.
class Frameworks : public BenchmarkTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    setenv("RIDGE_DATA_DIR", installed_engines().c_str(), 1);
    if (!installed_version(framework_)) GTEST_SKIP() << GetParam() << " is not installed; see ./run test-engines";
  }

  Json rows(std::vector<std::string> options) {
    options.insert(options.begin(), {"ridge-networks", "--engine=" + GetParam()});
    Json found = report(options)["benchmarks"];
    for (const Json& row : found) EXPECT_EQ(error_of(row), "") << row["name"];
    return found;
  }

  // Returns the names of the samples that the framework refuses. A worker is slow to start, so the samples run side by
  // side in one network, which is halved only if it is refused.
  std::set<std::string> compare_with_reference(std::span<const SampleModel> samples) const {
    Builder builder;
    const Graph& first = samples[0].model.graph;
    const ValueId x = builder.input("x", first.shape(first.inputs[0].value));
    for (const SampleModel& sample : samples) builder.output(sample.name, replay(builder, sample.model.graph, {x})[0]);
    const Model model{builder.finish()};
    const std::vector<Tensor> inputs = seeded_inputs(model.graph);
    const Engine engine{.name = framework_.name, .framework = &framework_};
    std::vector<Tensor> outputs;
    try {
      outputs = ModelExport(model)
                    .start({&engine, machine().cpus, 300, {.precision = "f32", .threads = 1}}, inputs)
                    .session->outputs;
    } catch (const Unsupported& refusal) {
      if (const std::size_t half = samples.size() / 2; half > 0) {
        std::set<std::string> refused = compare_with_reference(samples.first(half));
        refused.merge(compare_with_reference(samples.subspan(half)));
        return refused;
      }
      // A framework must load whatever Ridge can write in its format, unless it is older than that format.
      const bool is_old = GetParam() == "armnn" || GetParam() == "darknet";
      const char* causes = is_old ? "cannot express|would misread|refuses the file" : "cannot express";
      if (GetParam() == "mnn") causes = "Not Support: ONNX::Mish";
      EXPECT_THAT(refusal.what(), testing::ContainsRegex(causes)) << samples[0].name;
      return {samples[0].name};
    }
    std::vector<Tensor> expected = evaluate(model.graph, find_provider("reference"), 1, inputs);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      if (GetParam() == "mnn" && samples[i].name == "gelu") {  // its converter puts the tanh formula in its place
        const std::vector<SampleModel> all = sample_models(first.batch());
        const Graph& by_tanh = std::ranges::find(all, "gelu_tanh", &SampleModel::name)->model.graph;
        expected[i] = evaluate(by_tanh, find_provider("reference"), 1, inputs)[0];
      }
      EXPECT_LT(relative_error(outputs[i].values, expected[i].values), 1e-4) << samples[i].name;
    }
    return {};
  }

  static std::vector<SampleModel> safe_samples(Index batch) {
    std::vector<SampleModel> samples = sample_models(batch);
    // MNN writes past its output as it reverses an axis, which would spoil the samples beside that one.
    std::erase_if(samples, [](const SampleModel& sample) { return GetParam() == "mnn" && sample.name == "mirror"; });
    return samples;
  }

  const Framework& framework_ = find_named(frameworks(), "framework", GetParam());
};

TEST_P(Frameworks, MatchReferenceOnEverySampleButTheListedRefusals) {
  const std::set<std::string> at_one = compare_with_reference(safe_samples(1));
  const std::set<std::string> at_two = compare_with_reference(safe_samples(2));
  const std::string prefix = GetParam() + ": ";
  std::set<std::string> lines;
  for (const std::string& name : at_one) lines.insert(prefix + name + (at_two.contains(name) ? "" : " (batch 1 only)"));
  for (const std::string& name : at_two) lines.insert(prefix + name + (at_one.contains(name) ? "" : " (batch 2 only)"));
  expect_listed_refusals(lines, "test/bench/engines/framework_refusals.txt", prefix);
}

TEST_P(Frameworks, RunTheUsualNetworks) {
  std::vector<std::string> options = {"--model=squeezenet", "--model=mobilenet_v2", "--model=resnet18", "--threads=1"};
  for (const Json& row : rows(options)) {
    EXPECT_LT(row.value("max_error", 1.0), kNetworkTolerance);
    EXPECT_THAT(row.value("label", ""), HasSubstr(GetParam() + " " + framework_.version));
    EXPECT_THAT(row.value("label", ""), HasSubstr("converted to " + framework_.format));
    EXPECT_GT(row.value("call_ms", 0.0), 0);
    EXPECT_GT(row.value("model_rss_mb", 0.0), 4e-6 * row.value("weights", 0.0) / 2);
    EXPECT_LT(row.value("model_rss_mb", 0.0), row.value("peak_rss_mb", 0.0));
  }
}

TEST_P(Frameworks, RunInt8WhereTheyHaveIt) {
  if (std::ranges::count(framework_.precisions, Precision::int8) == 0) GTEST_SKIP() << "it has no int8";
  std::vector<std::string> options = {"--model=squeezenet", "--shape=67x67", "--precision=int8", "--threads=1"};
  if (GetParam() != "opencv") options.emplace_back("--model=shufflenet");  // OpenCV has no quantised Gemm
  for (const Json& row : rows(options)) EXPECT_GE(row.value("cosine", 0.0), kLeastCosine);
}

TEST_P(Frameworks, RunTheTrainedSqueezenetAsItsMakersDo) {
  RIDGE_NEED_EXPECTED_OUTPUTS();
  const Path expected = corpus() / "expected/ncnn_squeezenet_v1.1";
  const Outcome outcome = run({"ridge", "run", corpus() / "ncnn/trained/squeezenet_v1.1.param", "--engine", GetParam(),
                               "--input", expected / "input0.npy", "--output", folder_.path("out")});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_LT(relative_error(read_npy(folder_.path("out/prob.npy")).values, read_npy(expected / "output0.npy").values),
            kNetworkTolerance);
}

TEST_P(Frameworks, TakeOneInputAfterAnother) {
  write_npy(folder_.write("inputs/three.npy", ""), seeded_tensor({3, 3, 35, 35}, 1));
  const Outcome outcome = run({"ridge", "accuracy", "squeezenet", "--shape=35x35", "--engine", GetParam(), "--data",
                               folder_.path("inputs"), "--json"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_LT(Json::parse(outcome.out)["rows"].at(0)["mean_error"].get<double>(), 1e-4);
}

TEST_P(Frameworks, LoadAModelAsARecommendationSays) {
  const Outcome outcome = run({"ridge", "recommend", "squeezenet", "--shape=35x35", "--engine", GetParam(),
                               "--precision=f32", "--threads=1", "--time=0.1", "--json"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Json steps = Json::parse(outcome.out)["best_framework"]["how_to_run"];
  const Outcome followed = run({"/bin/sh", "-c", R"(cd "$0" && PATH="$1:$PATH" && eval "$2" && "$3" -c "$4")",
                                folder_.path(), program_path("ridge").parent_path(), steps["command"],
                                installed_engines() / "engines" / GetParam() / "python/bin/python", steps["code"]});
  EXPECT_EQ(followed.status, 0) << steps << followed.err;
}

TEST_P(Frameworks, TakeTheirOwnFileAsItIsAndSweep) {
  const std::string file = folder_.path(usual_file_name(find_named(formats(), "format", framework_.format)));
  ASSERT_EQ(run({"ridge", "convert", "squeezenet", "--shape=35x35", "-o", file}).status, 0);
  const Json swept = rows({"--model", file, "--shape=35x35,51x35", "--batch=1,3", "--threads=2", "--cores=1"});
  ASSERT_EQ(swept.size(), 4);
  EXPECT_THAT(swept[0].value("label", ""), HasSubstr("the file as it is"));
  EXPECT_EQ(swept[1].value("label", "").find("items in turn") == std::string::npos, framework_.has_batches);
  const bool fixes_sizes = GetParam() == "onnxruntime" || !framework_.resizes;
  EXPECT_THAT(swept[2].value("label", ""), HasSubstr(fixes_sizes ? "the input is resized" : "the file as it is"));
}

std::vector<std::string> frameworks_of_graphs() {
  std::vector<Framework> all = frameworks();
  std::erase_if(all, [](const Framework& framework) { return framework.has_language_models(); });
  return names_of(all);
}

INSTANTIATE_TEST_SUITE_P(Installed, Frameworks, testing::ValuesIn(frameworks_of_graphs()),
                         [](const auto& framework) { return framework.param; });

class TextFrameworks : public Frameworks {};

TEST_P(TextFrameworks, TakeTheirOwnTextAsAnEditorSavesIt) {
  const std::string file = folder_.path(usual_file_name(find_named(formats(), "format", framework_.format)));
  ASSERT_EQ(run({"ridge", "convert", "squeezenet", "--shape=35x35", "-o", file}).status, 0);
  const std::string text = read_file(file);
  write_file(file, fmt::format("\xEF\xBB\xBF{}", fmt::join(split(text, '\n'), "\r\n")));
  EXPECT_THAT(rows({"--model", file})[0].value("label", ""),
              HasSubstr("rewritten, since " + GetParam() + " refuses the file"));
}

INSTANTIATE_TEST_SUITE_P(Installed, TextFrameworks, testing::Values("ncnn", "caffe", "darknet"),
                         [](const auto& framework) { return framework.param; });

class ConvertingFrameworks : public Frameworks {};

TEST_P(ConvertingFrameworks, SayWhatTheirConverterLacks) {
  const std::string file =
      folder_.write("model.onnx", SmallOnnxFile().input("x", "1,4").node("NoSuchOperator", {"x"}, "y").bytes());
  const Outcome outcome = run({"ridge-networks", "--model=" + file, "--engine=" + GetParam()});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, testing::ContainsRegex(GetParam() + " refuses the file: .*NoSuchOperator"));
}

INSTANTIATE_TEST_SUITE_P(Installed, ConvertingFrameworks, testing::Values("mnn"),
                         [](const auto& framework) { return framework.param; });

class InexactFrameworks : public Frameworks {};

// Whether the best settings pass depends on the CPU, but one of the two must.
TEST_P(InexactFrameworks, FallBackToTheirAccurateMode) {
  RIDGE_NEED_CORPUS();
  const Json row = rows({"--model", corpus() / "ncnn/benchmark/squeezenet_ssd.param", "--threads=1"})[0];
  EXPECT_LT(row.value("max_error", 1.0), kNetworkTolerance);
}

INSTANTIATE_TEST_SUITE_P(Installed, InexactFrameworks, testing::Values("mnn"),
                         [](const auto& framework) { return framework.param; });

// Frameworks that only seem to be installed: a shell script stands in for their Python.
class FakeFrameworks : public BenchmarkTest {
 protected:
  std::string write_script(const std::string& name, const std::string& body) const {
    std::string path = folder_.write(name, "#!/bin/sh\n" + body + "\n");
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
    return path;
  }

  void fake(const std::string& name, const std::string& python) const {
    folder_.write("data/engines/" + name + "/installed.txt", "ridge engine v1\n0.1\n");
    write_script("data/engines/" + name + "/python/bin/python", python);
  }

  bool is_listed_as_here(const std::string& name) const {
    const Json listed = Json::parse(run({"ridge", "engines", "--json"}).out);
    return std::any_of(listed.begin(), listed.end(),
                       [&](const Json& row) { return row["name"] == name && row["available"]; });
  }

  Json rows_of(const std::string& engines, int status, const std::string& timeout) {
    return report(
        {"ridge-networks", "--model=squeezenet", "--shape=35x35", "--engine=" + engines, "--timeout=" + timeout},
        status)["benchmarks"];
  }
};

TEST_F(FakeFrameworks, OneThatIsKilledOrHangsIsAnErrorRowAndTheRestStands) {
  fake("ncnn", "kill -9 $$");
  fake("tflite", "exec sleep 100");
  const Json rows = rows_of("ncnn,tflite,opencv,simd", 1, "3");
  EXPECT_THAT(error_of(rows[0]), HasSubstr("crashed: signal 9"));
  EXPECT_THAT(error_of(rows[1]), HasSubstr("hung"));
  EXPECT_THAT(error_of(rows[2]), HasSubstr("skipped: opencv is not installed; run 'ridge engines install opencv'"));
  EXPECT_EQ(error_of(rows[3]), "");
}

TEST_F(FakeFrameworks, WhatOnePrintsIsShownOnlyIfItFails) {
  fake("ncnn", "echo a banner; echo its last words >&2; kill -9 $$");
  fake("tflite",
       R"(echo chatter; echo no such layer; read request <&3; echo '{"unsupported": "it refuses"}' >&3; exec sleep 9)");
  const Json rows = rows_of("ncnn,tflite", 1, "30");
  EXPECT_THAT(last_.err,
              testing::AllOf(HasSubstr("ncnn: a banner\nncnn: its last words\n"), Not(HasSubstr("chatter"))));
  EXPECT_EQ(error_of(rows[1]), "skipped: it refuses; it printed: no such layer");
}

TEST_F(FakeFrameworks, AWrongAnswerIsAnErrorRow) {
  const Path python = installed_engines() / "engines/onnxruntime/python/bin/python";
  if (!std::filesystem::exists(python)) GTEST_SKIP() << "onnxruntime is not installed; see ./run test";
  const std::string spoiler = folder_.write("spoiler.py", R"(import os, runpy, sys, numpy
save = numpy.save
numpy.save = lambda file, values: save(file, numpy.roll(values, 1))
sys.argv = sys.argv[-2:]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__"))");
  fake("onnxruntime", fmt::format(R"(exec "{}" -B "{}" "$@")", python.string(), spoiler));
  const Json rows = rows_of("onnxruntime,simd", 1, "60");
  EXPECT_THAT(error_of(rows[0]), HasSubstr("wrong answer"));
  EXPECT_EQ(error_of(rows[1]), "");
}

TEST_F(FakeFrameworks, AnInstallThatFailsOrIsKilledIsNotTakenForAFinishedOne) {
  const std::vector<std::string> install = {
      "/usr/bin/env", "PATH=" + folder_.path("bin"), program_path("ridge"), "engines", "install", "NCNN"};
  for (const auto& [python, status] : {std::pair("exit 3", 1), std::pair("kill -9 $PPID", 137)}) {
    fake("ncnn", "");
    EXPECT_TRUE(is_listed_as_here("ncnn"));
    write_script("bin/python3", python);
    EXPECT_EQ(run(install).status, status);
    EXPECT_FALSE(is_listed_as_here("ncnn"));
  }
}

TEST_F(FakeFrameworks, AnInstallOfAnotherVersionIsStillUsed) {
  fake("ncnn", "");
  EXPECT_THAT(run({"ridge", "engines"}).out, testing::ContainsRegex("ncnn +0.1 +ncnn +installed; install it again"));
  EXPECT_THAT(list({"ridge-networks", "--model=squeezenet", "--engine=all"}), Contains(HasSubstr("/ncnn/")));
}

TEST_F(FakeFrameworks, InstallRefusesBadNames) {
  expect_refusal({"ridge", "engines", "install", "ncnn", "tflit"}, "did you mean 'tflite'");
  expect_refusal({"ridge", "engines", "install", "simd"}, "built in");
}

}  // namespace
}  // namespace ridge
