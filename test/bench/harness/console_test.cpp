#include <fmt/format.h>

#include <numeric>

#include "bench/harness/results_table.h"
#include "bench/harness/summary.h"
#include "support/cli/table.h"
#include "test/helpers/benchmark_test.h"

namespace ridge {
namespace {

using testing::AllOf;
using testing::ContainsRegex;

TEST(TypicalTimes, TieWithinTheSpreadOfRunsOrOfRepetitions) {
  const auto of = [](std::vector<Quartiles> repetitions) { return TypicalTime::of(repetitions); };
  EXPECT_EQ(of({{10, 10, 10}}).lead_over(of({{10.1, 10.1, 10.1}})), "tie");
  EXPECT_EQ(of({{10, 10, 10}}).lead_over(of({{11, 11, 11}})), "1.10x");
  EXPECT_EQ(of({{9, 10, 11}}).lead_over(of({{11, 11, 11}})), "tie");
  EXPECT_EQ(of({{9, 10, 11}, {9, 10, 11}, {9, 10, 11}}).lead_over(of({{11, 11, 11}})), "1.10x");
  EXPECT_EQ(of({{8, 8, 8}, {10, 10, 10}, {12, 12, 12}}).lead_over(of({{11, 11, 11}})), "tie");
}

class ResultsTable : public testing::Test {
 protected:
  void add(const std::string& model, const std::string& engine, std::vector<double> milliseconds,
           std::string error = "") {
    rows_.push_back({.family = model,
                     .provider = engine,
                     .settings = "f32/shape:8x8/batch:1/cores:1/threads:1",
                     .threads = 1,
                     .cores = 1,
                     .timed_by_worker = true});
    RowResult& result = results_.emplace_back(RowResult{.error = std::move(error)});
    if (milliseconds.empty()) return;
    for (double& one : milliseconds) one /= 1e3;
    Counters counters = Quartiles::of(milliseconds).counters();
    counters.insert({{"max_error", 1e-6}, {"model_rss_mb", 12}, {"peak_percent", 50}});
    const double mean =
        std::accumulate(milliseconds.begin(), milliseconds.end(), 0.0) / static_cast<double>(milliseconds.size());
    result.repetitions.push_back({counters, "", mean, mean, milliseconds});
  }

  Standings standings() const {
    Standings all(rows_);
    for (std::size_t i = 0; i < rows_.size(); ++i) all.of(rows_[i]) = results_[i];
    return all;
  }

  std::string table(std::size_t width) const {
    const Standings all = standings();
    return results_table(all, all.races(), width) + notes_on_rows(all, width);
  }

  std::vector<Row> rows_;
  std::vector<RowResult> results_;
  ScopedVariable no_peaks_{"RIDGE_CEILINGS", "off"};
};

TEST_F(ResultsTable, RanksByTheMedianAndGivesNoP99FromFewRuns) {
  add("net", "steady", std::vector(100, 3.0));
  add("net", "preempted", {2, 2, 2, 2, 90});
  add("net", "level", {3.01});
  EXPECT_THAT(table(120), AllOf(HasSubstr("net, f32, 8x8, batch 1, 1 core, 1 thread\n"),
                                ContainsRegex("\npreempted +2.00 ms +1.0% +- +12 MB +1.0e-06 +1.50x[^\n]*\n"
                                              "steady +3.00 ms +1.0% +3.00 ms +12 MB +1.0e-06 +tie[^\n]*\nlevel")));
  EXPECT_THAT(summary_table(standings(), 120), ContainsRegex("3.00 ms +50% +2.00 ms +490% \\*"));
}

TEST_F(ResultsTable, FitsItsWidthAndKeepsEveryName) {
  for (const std::string& model : {std::string(45, 'm'), std::string("short")}) {
    for (int i = 0; i < 12; ++i) add(model, fmt::format("engine{}", i), {1.0 + i});
    add(model, "absent", {}, "skipped: it is not installed");
  }
  add("short", "broken", {},
      "wrong answer: " + fmt::format("{}", fmt::join(std::vector<std::string>(40, "word"), " ")));
  for (const std::size_t width : {80, 120}) {
    const std::string text = table(width);
    EXPECT_LE(text_width(text), width) << text;
    EXPECT_THAT(text, AllOf(HasSubstr(std::string(45, 'm')), HasSubstr("engine11"), HasSubstr("and 1 more row"),
                            HasSubstr("FAILED broken on short/f32")));
  }
  EXPECT_LE(text_width(summary_table(standings(), 120)), 120U);
}

class Console : public BenchmarkTest {
 protected:
  std::vector<std::string> command(std::vector<std::string> options = {}) const {
    options.insert(options.begin(),
                   {"ridge-networks", model_, "--engine=simd,acl", "--threads=1", "--benchmark_min_time=0.01"});
    return options;
  }

  std::string model_ =
      "--model=" +
      folder_.write("tiny.param", "7767517\n2 2\nInput in 0 1 x 0=8 1=8 2=4\nConvolution c 1 1 x y 0=4 1=1 6=16\n");
};

TEST_F(Console, IsOneTableUnlessGoogleBenchmarksIsAskedFor) {
  const Outcome own = run(command());
  EXPECT_THAT(own.out, AllOf(ContainsRegex("\nengine +median +spread +p99 +memory +error"),
                             HasSubstr("\nSkipped acl on tiny: "), Not(HasSubstr("ERROR"))));
  EXPECT_THAT(own.err, Not(HasSubstr("CPU Caches")));
  const Outcome theirs = run(command({"--benchmark_format=console"}));
  EXPECT_THAT(theirs.out, AllOf(HasSubstr("tiny/simd/f32/shape:8x8/"), HasSubstr("p50_ms="),
                                HasSubstr("ERROR OCCURRED"), Not(HasSubstr("own_"))));
  EXPECT_THAT(theirs.err, AllOf(HasSubstr("cpu_model"), Not(HasSubstr("DEBUG"))));
}

TEST_F(Console, TheLikelyWinnersRunFirst) {
  const std::vector<std::string> names = list({"ridge-networks", model_});
  EXPECT_THAT(names.front(), HasSubstr("/simd/"));
  EXPECT_THAT(list({"ridge-networks", model_, "--engine=eigen,simd"}).front(), HasSubstr("/eigen/"));
}

TEST_F(Console, EveryRowHasItsAxesAndOnRequestItsSamples) {
  const Json rows =
      report(command({"--cores=1", "--rate=2000.5", "--samples", "--benchmark_repetitions=2"}))["benchmarks"];
  for (const Json& row : rows) {
    const std::string engine = row.contains("error_message") ? "acl" : "simd";
    EXPECT_EQ(row["axes"], (Json{{"model", "tiny"},
                                 {"engine", engine},
                                 {"precision", "f32"},
                                 {"shape", "8x8"},
                                 {"batch", 1},
                                 {"cores", 1},
                                 {"threads", 1},
                                 {"rate", 2000.5}}));
    if (engine == "acl" || row["run_type"] != "iteration") continue;
    const std::vector<double> samples = row["samples_ms"];
    EXPECT_EQ(samples.size(), row["iterations"]);
    EXPECT_NEAR(std::ranges::max(samples), row["max_ms"].get<double>(), 1e-6 * std::ranges::max(samples));
    std::size_t counted_runs = 0;
    for (const Json& bin : row["histogram_ms"]) counted_runs += bin[1].get<std::size_t>();
    EXPECT_EQ(counted_runs, samples.size());
  }
  EXPECT_FALSE(report(command())["benchmarks"][0].contains("samples_ms"));

  const std::string csv = run(command({"--cores=1", "--benchmark_format=csv"})).out;
  const std::vector<std::string_view> lines = split(csv, '\n');
  EXPECT_THAT(std::string(lines.at(0)), testing::EndsWith(",model,engine,precision,shape,batch,cores,threads"));
  EXPECT_THAT(std::string(lines.at(2)), testing::EndsWith(",tiny,acl,f32,8x8,1,1,1"));
  EXPECT_EQ(std::ranges::count(lines[2], ','), std::ranges::count(lines[0], ','));
}

#if !defined(__SANITIZE_ADDRESS__)  // Valgrind cannot run such a program
TEST_F(Console, InstructionsRepeatAndShowOnePercentMoreWork) {
  // Pooling's work is in proportion to the batch on any CPU, as a GEMM's, which is blocked for the caches, is not.
  const auto count = [&](const char* name, int batch) {
    Json made = report({"ridge-kernels", "--provider=simd", "--shapes=max_ic32ih16kh3sh2",
                        fmt::format("--batch={}", batch), "--instructions"});
    Json& row = made["benchmarks"].at(0);
    row["name"] = row["run_name"] = "pooling";
    return std::pair(row.at("instructions").get<double>(), folder_.write(name, made.dump()));
  };
  const auto [first, first_file] = count("first.json", 100);
  const auto [again, again_file] = count("again.json", 100);
  const std::string more_file = count("more.json", 101).second;
  EXPECT_NEAR(again / first, 1, 1e-3);
  EXPECT_EQ(run({"ridge", "compare", first_file, again_file, "--metric=instructions"}).status, 0);
  const Outcome slower = run({"ridge", "compare", first_file, more_file, "--metric=instructions", "--json"});
  EXPECT_EQ(slower.status, 1);
  EXPECT_NEAR(Json::parse(slower.out)["rows"][0]["change"].get<double>(), 0.01, 0.003);
}
#endif

TEST_F(Console, InstructionsAreRefusedWhereTheyWouldMislead) {
  expect_refusal({"ridge-networks", model_, "--instructions", "--threads=2"}, "--instructions needs --threads=1");
  const std::string file = folder_.write("plain.json", report(command()).dump());
  expect_refusal({"ridge", "compare", file, file, "--metric=instructions"}, "measure it with --instructions");
}

}  // namespace
}  // namespace ridge
