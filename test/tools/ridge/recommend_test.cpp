#include <nlohmann/json.hpp>

#include "support/cli/table.h"
#include "support/text.h"
#include "test/helpers/process.h"
#include "tools/ridge/recommend/recommendation.h"

namespace ridge {
namespace {

using Json = nlohmann::json;

class Recommendations : public testing::Test {
 protected:
  // Of its hundred runs, two take `slow_ms`.
  const Candidate* add(const char* engine, Index threads, double ms, double error, double slow_ms = 0) {
    Candidate& one =
        all_.emplace_back(Candidate{{.engine = &find_named(engines(), "engine", engine), .threads = threads}});
    one.latencies.assign(100, ms / 1e3);
    if (slow_ms > 0) one.latencies[0] = one.latencies[1] = slow_ms / 1e3;
    one.repetitions = {Quartiles::of(one.latencies)};
    one.error = error;
    return &one;
  }

  std::deque<Candidate> all_;
};

TEST_F(Recommendations, TakeTheFastestThatFitsByItsP99) {
  const Candidate* rough = add("simd", 2, 1, 0.03);
  const Candidate* jumpy = add("onednn", 2, 2, 1e-6, 30);
  const Candidate* steady = add("simd", 1, 4, 2e-6);
  const Candidate* framework = add("tflite", 2, 5, 1e-7);
  add("ncnn", 2, 6, 1e-6);
  EXPECT_EQ(Recommendation(all_, {}).choice, rough);
  EXPECT_EQ(Recommendation(all_, {.error = 0.01}).choice, jumpy);
  const Recommendation both(all_, {.seconds = 0.02, .error = 0.01});
  EXPECT_EQ(both.choice, steady);
  EXPECT_EQ(both.runner_up, framework);
  EXPECT_EQ(both.best_framework, framework);
  EXPECT_THAT(both.trade_off, ElementsAre(rough, jumpy));

  const Recommendation none(all_, {.seconds = 0.0005, .error = 0.01});
  EXPECT_EQ(none.choice, nullptr);
  EXPECT_EQ(none.closest, jumpy);
  EXPECT_EQ(none.best_framework, framework);
}

TEST_F(Recommendations, GiveATieToTheMoreAccurateAndThenToFewerThreads) {
  add("simd", 2, 10, 1e-3);
  add("simd", 2, 10.05, 1e-6);
  const Candidate* lighter = add("simd", 1, 10.1, 2e-6);
  add("onednn", 1, 11, 0);
  EXPECT_EQ(Recommendation(all_, {}).choice, lighter);
}

TEST_F(Recommendations, NeverTakeAnAnswerThatCannotBeTrusted) {
  add("simd", 1, 1, 0);
  all_.back().flaw = "it is unchecked";
  const Candidate* sound = add("onednn", 1, 9, 1e-6);
  EXPECT_EQ(Recommendation(all_, {}).choice, sound);
}

class Recommend : public ProgramTest {
 protected:
  static std::vector<std::string> command(std::vector<std::string> options) {
    options.insert(options.begin(), {"ridge", "recommend", "squeezenet", "--shape=35x35", "--threads=1", "--time=0.1"});
    return options;
  }
};

TEST_F(Recommend, ChoosesAmongEnginesAndPrecisions) {
  const Outcome outcome = run(command({"--engine=simd,reference,ncnn", "--latency=10s", "--max-error=1e-4", "--json"}));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Json answer = Json::parse(outcome.out);
  EXPECT_EQ(answer["choice"]["engine"], "simd");
  EXPECT_EQ(answer["choice"]["precision"], "f32");
  EXPECT_GE(answer["choice"]["p99_ms"].get<double>(), answer["choice"]["p50_ms"].get<double>());
  EXPECT_EQ(answer["runner_up"]["engine"], "reference");
  EXPECT_TRUE(answer["best_framework"].is_null());
  for (const Json& one : answer["candidates"]) {
    EXPECT_EQ(one["fits"], one["precision"] == "f32") << one;
    EXPECT_EQ(one["p99_ms"].is_null(), one["runs"] < 100);
  }
  EXPECT_THAT(answer["skipped"].dump(),
              testing::AllOf(HasSubstr("ncnn is not installed"), HasSubstr("too far behind in f32")));
}

TEST_F(Recommend, SaysHowToRunItsChoice) {
  const Outcome outcome = run(command({"--engine=simd", "--precision=int8"}));
  EXPECT_THAT(outcome.out, testing::AllOf(HasSubstr("Use simd in int8 on 1 thread"),
                                          HasSubstr("ridge quantize squeezenet --shape=35x35"),
                                          HasSubstr("run_model squeezenet_int8.onnx simd int8 1")));
  EXPECT_LE(text_width(outcome.out), 120U);
}

TEST_F(Recommend, SaysInOneLineThatNothingFits) {
  for (const auto& [budget, cause] :
       {std::pair("--latency=1us", "its p99 is"), {"--max-memory=0.01MB", "--max-memory is 0.01"}}) {
    const Outcome outcome = run(command({"--engine=simd", "--precision=f32", "--json", budget}));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_TRUE(Json::parse(outcome.out)["choice"].is_null());
    EXPECT_THAT(outcome.err, testing::MatchesRegex(
                                 "(progress: [^\n]*\n)*error: nothing fits the budget; the closest is simd[^\n]*\n"));
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
  expect_refusal(command({"--latency=20"}), "needs a unit, as in 20ms");
  expect_refusal(command({"--max-error=small"}), "--max-error");
}

}  // namespace
}  // namespace ridge
