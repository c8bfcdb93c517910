#include "bench/engines/installation.h"
#include "bench/networks/passages.h"
#include "models/loading.h"
#include "support/io/npy.h"
#include "test/helpers/benchmark_test.h"
#include "test/helpers/language_models.h"

namespace ridge {
namespace {

class LanguageRows : public BenchmarkTest {
 protected:
  Json rows(std::vector<std::string> options, int status = 0) {
    options.insert(options.begin(), {"ridge-networks", "--threads=1", "--cores=1"});
    return report(options, status)["benchmarks"];
  }

  const std::string file_ = folder_.write("tiny.gguf", gguf_bytes(tiny_language_model(Precision::q8_0)));
};

TEST_F(LanguageRows, AreAPromptAndAGenerationUnlessOneIsAskedFor) {
  const auto names = [&](std::vector<std::string> options) {
    options.insert(options.begin(),
                   {"ridge-networks", "--model=" + file_, "--engine=simd", "--threads=1", "--cores=1"});
    return list(options);
  };
  EXPECT_THAT(names({}), ElementsAre("tiny/simd/q8_0/prompt:512/batch:1/cores:1/threads:1/manual_time",
                                     "tiny/simd/q8_0/generate:128/batch:1/cores:1/threads:1/manual_time"));
  EXPECT_THAT(names({"--prompt=0", "--depth=0,64", "--precision=Q4_K_M"}),
              ElementsAre("tiny/simd/q4_k_m/generate:128/batch:1/cores:1/threads:1/manual_time",
                          "tiny/simd/q4_k_m/generate:128/batch:1/cores:1/threads:1/depth:64/manual_time"));
  EXPECT_THAT(names({"--prompt=1..2"}), ElementsAre(HasSubstr("prompt:1/"), HasSubstr("prompt:2/")));
  expect_refusal({"ridge-networks", "--model=squeezenet", "--prompt=8"}, "for a language model");
  expect_refusal({"ridge-networks", "--model=" + file_, "--prompt=0", "--generate=0"}, "nothing to time");
  expect_refusal({"ridge-networks", "--model=" + file_, "--batch=2"}, "one sequence");
  expect_refusal({"ridge-networks", "--model=" + file_, "--dim=tokens=8"}, "--prompt");
  expect_refusal({"ridge-networks", "--model=" + folder_.write("cut.gguf", read_file(file_).substr(0, 5000))},
                 "cut short");
}

TEST_F(LanguageRows, CountTokensAgainstTheRightPeak) {
  measure_peaks();
  const Json all = report({"ridge-networks", "--model=" + file_, "--engine=simd", "--threads=1", "--cores=1",
                           "--prompt=600", "--generate=4", "--depth=70"});
  const Json& prompt = all["benchmarks"][0];
  const Json& generation = all["benchmarks"][1];
  const auto peak = [&](const char* key) { return std::stod(all["context"][key].get<std::string>()); };
  EXPECT_EQ(prompt["axes"]["prompt"], 600);
  EXPECT_EQ(generation["axes"]["depth"], 70);
  EXPECT_DOUBLE_EQ(prompt["tokens_per_second"], 600 * prompt["items_per_second"].get<double>());
  EXPECT_DOUBLE_EQ(prompt["first_token_ms"], prompt["p50_ms"]);
  EXPECT_DOUBLE_EQ(generation["token_ms"], generation["p50_ms"].get<double>() / 4);
  EXPECT_NEAR(prompt["peak_percent"].get<double>() * peak("int8_peak_gflops_1") / prompt["gflops"].get<double>(), 100,
              1);
  EXPECT_NEAR(generation["peak_percent"].get<double>() * peak("memory_gbps_1") / generation["gbps"].get<double>(), 100,
              1);
  EXPECT_GE(prompt["cache_mb"], 3 * 670 * 2 * 64 * 2 / 1e6);
  EXPECT_THAT(last_.out, HasSubstr("tokens/s"));

  const std::string saved = folder_.path("report.json");
  EXPECT_THAT(run({"ridge", "compare", saved, saved}).out, HasSubstr("generate"));
  EXPECT_EQ(run({"ridge", "report", saved, "-o", folder_.path("page.html")}).status, 0);
}

TEST_F(LanguageRows, OtherEnginesRunInF32OrSayWhyNot) {
  const Json found = rows({"--model=" + file_, "--model=squeezenet", "--engine=c,simd", "--precision=file,q4_0,int8",
                           "--generate=2", "--benchmark_filter=tiny|simd/q4_0"});
  std::map<std::string, std::string> errors;
  for (const Json& row : found)
    errors[row["name"].get<std::string>().substr(0, row["name"].get<std::string>().find(':'))] = error_of(row);
  EXPECT_EQ(errors.at("tiny/c/f32/generate"), "");
  EXPECT_EQ(errors.at("tiny/simd/q4_0/generate"), "");
  EXPECT_THAT(errors.at("tiny/c/q4_0/generate"), HasSubstr("skipped: c runs a language model only in f32"));
  EXPECT_THAT(errors.at("tiny/simd/int8/generate"), HasSubstr("skipped: a language model is quantised in blocks"));
  EXPECT_THAT(errors.at("squeezenet/simd/q4_0/shape"), HasSubstr("skipped: only a language model"));
}

TEST_F(LanguageRows, TheKernelsAreRowsUnderTheNamesOfTheirTypes) {
  const std::string mix = folder_.write("mix.gguf", gguf_bytes(tiny_language_model(Precision::q4_k_m)));
  const Json found =
      report({"ridge-kernels", "--model=" + mix, "--dim=tokens=1", "--provider=simd", "--threads=1"})["benchmarks"];
  std::vector<std::string> names;
  for (const Json& row : found) names.push_back(row["name"].get<std::string>() + error_of(row));
  EXPECT_THAT(names, testing::IsSupersetOf({"gemm/simd/q5_0/m1n128k96/batch:1/threads:1/real_time",
                                            "gemm/simd/q6_k/m1n96k256/batch:1/threads:1/real_time"}));
  for (const Json& row : report({"ridge-kernels", "--shapes=m2n8k40,ic32ih4oc4kh1", "--precision=q4_0",
                                 "--provider=simd", "--threads=1"})["benchmarks"]) {
    EXPECT_THAT(error_of(row), testing::StartsWith("skipped: "));
  }
}

TEST_F(LanguageRows, TheCommandsOfRidgeTakeThem) {
  const auto json = [&](std::vector<std::string> command) {
    command.insert(command.begin(), "ridge");
    command.emplace_back("--json");
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Json::parse(outcome.out);
  };
  EXPECT_EQ(json({"check", file_})[0]["result"], "passed");
  EXPECT_EQ(json({"inspect", file_, "--stage=plan"})["weights_by_type"]["f32"], 7 * 96);
  const Json profile = json({"profile", file_, "--generate=3", "--depth=5", "--time=0.02", "--threads=1"});
  Index macs = 0;
  for (const Json& layer : profile["engines"][0]["layers"]) macs += layer["macs"].get<Index>();
  EXPECT_EQ(macs, cost_of({3, true, 5}, tiny_language_model()).macs);
  const Json choice = json(
      {"recommend", file_, "--engine=simd", "--threads=1", "--generate=2", "--max-error=0.01", "--time=0.1"})["choice"];
  EXPECT_EQ(choice["precision"], "q8_0");

  const std::string smaller = folder_.path("smaller.gguf");
  EXPECT_GT(json({"quantize", file_, "-o", smaller})["outputs"][0]["cosine"], 0.95);
  EXPECT_EQ(load_model(smaller).precision, Precision::q4_k_m);
  EXPECT_EQ(run({"ridge", "convert", smaller, "--precision=f16", "-o", folder_.path("f16.gguf")}).status, 0);
  EXPECT_EQ(load_model(folder_.path("f16.gguf")).precision, Precision::f16);
  expect_refusal({"ridge", "convert", file_, "-o", folder_.path("x.onnx")}, "as gguf");
  expect_refusal({"ridge", "compile", file_, "-o", folder_.path("compiled")}, "language model");
}

TEST_F(LanguageRows, RunTakesTokensAndWritesTheLastLogits) {
  const auto run_on = [&](const Tensor& tokens, const std::string& flag = "--top=1") {
    write_npy(folder_.path("tokens.npy"), tokens);
    return run({"ridge", "run", file_, "--input", folder_.path("tokens.npy"), "--output", folder_.path("out"), flag});
  };
  ASSERT_EQ(run_on(Tensor::of_integers({5}, DataType::i32, Shape{1, 2, 3, 4, 299})).status, 0);
  ASSERT_EQ(run_on(Tensor::of_integers({1, 5}, DataType::i64, Shape{1, 2, 3, 4, 299}), "--tensors=all_logits").status,
            0);
  const Tensor last = read_npy(folder_.path("out/logits.npy"));
  const Tensor all = read_npy(folder_.path("out/all_logits.npy"));
  EXPECT_EQ(last.type, DataType::f32);
  ASSERT_THAT(last.shape, ElementsAre(1, 300));
  ASSERT_THAT(all.shape, ElementsAre(5, 300));
  EXPECT_LT(relative_error(last.values, std::span(all.values).last(300)), 0.02);
  for (const Index token : {300, -1})
    EXPECT_EQ(run_on(Tensor::of_integers({1}, DataType::i64, Shape{token})).status, 2) << token;
}

class LlamaCppFrameworks : public LanguageRows {
 protected:
  void SetUp() override {
    setenv("RIDGE_DATA_DIR", installed_engines().c_str(), 1);
    if (!installed_version(find_named(frameworks(), "framework", "llamacpp"))) {
      GTEST_SKIP() << "llamacpp is not installed; see ./run test-engines";
    }
  }
};

TEST_F(LlamaCppFrameworks, GivesCheckedRowsOnWhatRidgeWrites) {
  const std::string qwen = folder_.write("qwen.gguf", gguf_bytes(tiny_language_model(Precision::f32, "qwen3")));
  for (const Json& row : rows({"--model=" + file_, "--model=" + qwen, "--engine=llamacpp",
                               "--precision=file,q4_k_m,q5_1,bf16", "--prompt=9", "--generate=3", "--depth=5"})) {
    EXPECT_EQ(error_of(row), "") << row["name"];
    EXPECT_TRUE(row.contains("max_error"));
    EXPECT_THAT(row.value("label", ""), HasSubstr("flash attention"));
  }
}

TEST_F(LlamaCppFrameworks, TimesATypeThatRidgeRefuses) {
  // IQ4_NL has blocks of the same size as Q4_0.
  std::string bytes = gguf_bytes(tiny_language_model(Precision::q4_0));
  const auto set = [&](std::string_view name, Index skipped, char value) {
    bytes[bytes.find(name) + name.size() + skipped] = value;
  };
  set("blk.1.attn_q.weight", 20, 20);
  set("general.file_type", 4, 25);
  const Json found = rows({"--model=" + folder_.write("other.gguf", bytes), "--engine=simd,llamacpp", "--generate=3"});
  EXPECT_THAT(error_of(found[0]), HasSubstr("IQ4_NL"));
  EXPECT_EQ(found[1]["name"], "other/llamacpp/iq4_nl/generate:3/batch:1/cores:1/threads:1/manual_time");
  EXPECT_GT(found[1]["tokens_per_second"], 0);
  EXPECT_THAT(found[1]["label"].get<std::string>(), HasSubstr("unchecked"));
}

}  // namespace
}  // namespace ridge
