#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <random>

#include "test/helpers/process.h"
#include "tools/compare/comparison.h"

namespace ridge {
namespace {

using Json = nlohmann::json;

std::string row(const std::string& name, const std::string& time, const std::string& more = R"("time_unit": "ms")") {
  return fmt::format(R"({{"name": "{}", "real_time": {}, {}}})", name, time, more);
}

std::string samples(const std::string& name, const std::vector<double>& times) {
  std::vector<std::string> rows(times.size());
  std::ranges::transform(times, rows.begin(), [&](double time) { return row(name, std::to_string(time)); });
  return fmt::format("{}", fmt::join(rows, ","));
}

std::string failed(const std::string& name, const std::string& message = "it broke") {
  return row(name, "0", R"("error_occurred": true, "error_message": ")" + message + '"');
}

std::string report(const std::vector<std::string>& rows, const std::string& context = "") {
  return fmt::format("{{\"context\": {{{}}},\n\"benchmarks\": [\n{}\n]}}\n", context, fmt::join(rows, ",\n"));
}

class Compare : public ProgramTest {
 protected:
  std::vector<std::string> command(const std::string& before, const std::string& after,
                                   const std::string& option) const {
    return {"ridge", "compare", folder_.write("old.json", before), folder_.write("new.json", after), option};
  }

  Json compare(const std::string& before, const std::string& after, int status,
               const std::string& option = "--threshold=5%") const {
    std::vector<std::string> words = command(before, after, option);
    words.emplace_back("--json");
    const Outcome outcome = run(words);
    EXPECT_EQ(outcome.status, status) << outcome.out << outcome.err;
    return Json::parse(outcome.out);
  }
};

TEST_F(Compare, ConvertsUnitsAndKeepsSmallTimes) {
  const std::string ns = R"("time_unit": "ns")";
  const Json result = compare(report({row("a", "1"), row("b", "1.8", ns)}),
                              report({row("a", "1000", R"("time_unit": "us")"), row("b", "2.2", ns)}), 1);
  EXPECT_EQ(result["rows"][0]["change"], 0);
  EXPECT_NEAR(result["rows"][1]["change"].get<double>(), 0.2222, 1e-4);
  EXPECT_EQ(result["rows"][1]["verdict"], "slower");
}

TEST_F(Compare, HonoursTheThreshold) {
  compare(report({row("a", "100")}), report({row("a", "105")}), 0);
  compare(report({row("a", "100")}), report({row("a", "105")}), 1, "--threshold=4");
  expect_refusal(command("", "", "--threshold=0.05"), "ambiguous");
}

TEST_F(Compare, AMissingRowFailsUnlessAllowedAndLeavesTheMean) {
  const std::string before = report({row("a", "100"), row("b", "4"), row("c", "1")});
  const std::string after = report({row("b", "1"), row("c", "1"), row("d", "9")});
  const Json result = compare(before, after, 1);
  EXPECT_EQ(result["rows"][0]["verdict"], "missing");
  EXPECT_NEAR(result["geomean_change"].get<double>(), -0.5, 1e-9);
  compare(before, after, 0, "--allow-missing");
  expect_refusal(command(before, report({row("z", "1")}), "--json"), "no benchmark in common");
}

TEST_F(Compare, OnlyANewFailureFailsAndNoneEntersTheMean) {
  const std::string sound = report({row("a", "1"), row("b", "1")});
  const std::string broken = report({row("a", "1"), failed("b")});
  EXPECT_EQ(compare(sound, broken, 1)["geomean_change"], 0);
  EXPECT_EQ(compare(broken, sound, 0)["rows"][1]["verdict"], "fixed");
  compare(broken, broken, 0);
  compare(sound, report({row("a", "1"), row("b", "0", R"("skipped": true)")}), 1);
  compare(report({row("a", "1")}), broken, 1);
  compare(report({row("a", "1")}), report({row("a", "1"), failed("b", "skipped: not installed")}), 0);
}

TEST_F(Compare, ATimeThatIsNoNumberIsNeverAnImprovement) {
  for (const char* time : {"NaN", "Infinity", "-Infinity", "-nan", "inf", "0", "-1"}) {
    EXPECT_EQ(compare(report({row("inf NaN", "1")}), report({row("inf NaN", time)}), 1)["rows"][0]["verdict"], "failed")
        << time;
    EXPECT_TRUE(compare(report({row("a", time)}), report({row("a", "1")}), 0)["geomean_change"].is_null()) << time;
  }
  compare(report({row("a", "1", "\"counter\": NaN")}), report({row("a", "1", "\"counter\": -nan")}), 0);
}

TEST_F(Compare, TestsSignificanceWhereThereAreRepetitions) {
  const std::vector<double> ten = {10, 10.1, 10.2, 10.3, 10.4, 10.5, 10.6, 10.7, 10.8, 10.9};
  const Json slower = compare(report({samples("a", ten)}), report({samples("a", std::vector(20, 12.0))}), 1)["rows"][0];
  EXPECT_LT(slower["p_value"].get<double>(), 1e-6);
  const Json noisy = compare(report({samples("a", ten)}), report({samples("a", {8, 9, 12, 13, 14})}), 0)["rows"][0];
  EXPECT_EQ(noisy["verdict"], "noisy");
  // Three a side can never reach significance, and must not let a doubled time through for that.
  compare(report({samples("a", {10, 11, 12})}), report({samples("a", {20, 21, 22})}), 1);
  compare(report({samples("a", {10, 11, 15})}), report({samples("a", {9, 13, 14})}), 0);
}

TEST_F(Compare, GivesAnIntervalAndOneOfFourVerdicts) {
  const std::vector<double> steady = {99, 100, 100, 101};
  const Json rows =
      compare(report({samples("a", steady), samples("b", steady), samples("c", steady), samples("d", steady)}),
              report({samples("a", steady), samples("b", {109, 110, 110, 111}), samples("c", {89, 90, 90, 91}),
                      samples("d", {80, 99, 101, 125})}),
              1)["rows"];
  const std::array kVerdicts = {"same", "slower", "faster", "noisy"};
  for (std::size_t i = 0; i < kVerdicts.size(); ++i) {
    EXPECT_EQ(rows[i]["verdict"], kVerdicts[i]);
    EXPECT_LT(rows[i]["interval"][0], rows[i]["change"]);
    EXPECT_GT(rows[i]["interval"][1], rows[i]["change"]);
  }
  // Each log has a deviation of 0.008165, and Student's t for 6 degrees at 95% is 2.447.
  EXPECT_NEAR(rows[0]["interval"][1].get<double>(), std::expm1(2.447 * 0.008165 * std::sqrt(0.5)), 1e-5);
}

TEST_F(Compare, AllowsForTheNumberOfRows) {
  std::vector<std::string> before = {samples("a", {96, 98, 102, 104})};
  std::vector<std::string> after = {samples("a", {104, 106, 110, 112})};
  compare(report(before), report(after), 1);
  for (int i = 0; i < 50; ++i) after.push_back(before.emplace_back(samples(std::to_string(i), {1, 1, 1})));
  EXPECT_EQ(compare(report(before), report(after), 0)["rows"][0]["verdict"], "noisy");
  after[0] = samples("a", {170, 200, 260});
  compare(report(before), report(after), 1);
}

TEST_F(Compare, SeldomFailsOnNoiseAlone) {
  std::mt19937 random(7);
  std::lognormal_distribution<double> noise(0, 0.1);
  const auto noisy_report = [&] {
    Report made;
    for (int i = 0; i < 20; ++i) {
      std::vector<double>& times = made.rows.emplace_back(ReportRow{std::to_string(i)}).samples;
      while (times.size() < 9) times.push_back(noise(random) * (random() % 10 == 0 ? 1.5 : 1));
    }
    return made;
  };
  int failures = 0;
  for (int trial = 0; trial < 200; ++trial)
    failures += compare_reports(noisy_report(), noisy_report(), {}).passed ? 0 : 1;
  EXPECT_LE(failures, 10);
}

TEST_F(Compare, BorrowsTheVarianceOfTheOtherRows) {
  using Times = std::vector<double>;
  for (const Times& others : {Times{100, 108, 95}, {100, 101, 99}, {100, 100, 100}, {92, 100, 110}}) {
    std::vector<std::string> before = {samples("a", {100, 108, 95}), samples("wild", {100, 300, 90})};
    std::vector<std::string> after = {samples("a", {140, 152, 133}), samples("wild", {250, 120, 110})};
    while (before.size() < 20) after.push_back(before.emplace_back(samples(std::to_string(before.size()), others)));
    const Json rows = compare(report(before), report(after), 1)["rows"];
    EXPECT_EQ(rows[0]["verdict"], "slower");
    EXPECT_GT(rows[0]["interval"][0], 0);
    EXPECT_EQ(rows[1]["verdict"], "noisy");
  }
}

// Of 1000 pairs of reports of 20 rows, how many fail. The first rows have the second spread, and row 0 is slowed.
int count_failures(std::size_t repetitions, double spread, int noisier_rows, double their_spread, double slowing = 1) {
  std::mt19937 random(11);
  std::normal_distribution<double> noise;
  const auto noisy_report = [&](double factor) {
    Report made;
    for (int i = 0; i < 20; ++i) {
      std::vector<double>& times = made.rows.emplace_back(ReportRow{std::to_string(i)}).samples;
      while (times.size() < repetitions) {
        times.push_back((i == 0 ? factor : 1) * std::exp(noise(random) * (i < noisier_rows ? their_spread : spread)));
      }
    }
    return made;
  };
  int failures = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const Report before = noisy_report(1);
    failures += compare_reports(before, noisy_report(slowing), {.with_p_values = false}).passed ? 0 : 1;
  }
  return failures;
}

// Half of the 5% risk is that of a row that seems slower.
TEST_F(Compare, BorrowingKeepsFalseAlarmsRareEvenWhereSomeRowsAreNoisier) {
  EXPECT_LE(count_failures(3, 0.065, 0, 0), 25);
  EXPECT_LE(count_failures(3, 0.01, 1, 0.1), 25);
  EXPECT_LE(count_failures(3, 0.04, 5, 0.12), 25);
  EXPECT_LE(count_failures(3, 0.01, 10, 0.1), 25);
  EXPECT_LE(count_failures(5, 0.01, 4, 0.1), 25);
}

TEST_F(Compare, BorrowingFindsMostLargeChangesFromThreeSamples) { EXPECT_GE(count_failures(3, 0.065, 0, 0, 1.4), 850); }

TEST_F(Compare, KeepsBenchmarksThatShareANameApart) {
  // Each pattern is how some version of Google Benchmark tells which benchmark an entry is of.
  for (const char* pattern : {R"("family_index": {0}, "repetition_index": {1})",
                              R"("family_index": 0, "per_family_instance_index": {0})", R"("repetition_index": {1})"}) {
    const auto twins = [&](double second_time, bool reversed) {
      std::vector<std::string> entries;
      for (const int family : {reversed ? 1 : 0, reversed ? 0 : 1}) {
        for (int i = 0; i < 3; ++i) {
          entries.push_back(row("twin", std::to_string(i + (family == 0 ? 1000 : second_time)),
                                fmt::format(fmt::runtime(pattern), family, i)));
        }
      }
      return report(entries);
    };
    const bool has_position = std::string_view(pattern).starts_with("\"family");
    const std::string after = twins(300, has_position);
    const std::string merged = run({"ridge", "merge", folder_.write("part.json", after)}).out;
    for (const std::string& text : {after, merged}) {
      const Json rows = compare(twins(100, false), text, 1)["rows"];
      ASSERT_EQ(rows.size(), 2U) << pattern;
      EXPECT_EQ(rows[0]["verdict"], "same");
      EXPECT_EQ(rows[1]["name"], "twin #2");
      EXPECT_NEAR(rows[1]["change"].get<double>(), 2, 0.03);
    }
  }
}

TEST_F(Compare, GatesOnMemoryAndError) {
  const auto with = [](const std::string& counters) { return report({row("a", "1", counters)}); };
  const std::string usual = with(R"("peak_rss_mb": 100, "model_rss_mb": 5, "max_error": 2e-6)");
  compare(usual, with(R"("peak_rss_mb": 110, "model_rss_mb": 6.5, "max_error": 2e-5)"), 0);
  const Json grown = compare(usual, with(R"("peak_rss_mb": 115)"), 1)["rows"][0];
  EXPECT_EQ(grown["verdict"], "same");
  EXPECT_EQ(grown["growths"], Json{"peak_rss_mb went from 100 to 115"});
  compare(usual, with(R"("peak_rss_mb": 115)"), 0, "--memory-threshold=20%");
  compare(usual, with(R"("max_error": 1e-4)"), 1);
  compare(usual, with(R"("max_error": 1e-4)"), 0, "--error-factor=100");
  compare(usual, with(R"("max_error": NaN)"), 1);
  compare(with(R"("max_error": 0)"), usual, 0);
  expect_refusal(command(usual, usual, "--error-factor=0.5"), "at least 1");
}

TEST_F(Compare, PassesOnARecordOfNoise) {
  const std::string quiet = report({row("a", "1")}, R"("noise": "none")");
  EXPECT_TRUE(compare(quiet, quiet, 0)["warnings"].empty());
  EXPECT_EQ(compare(quiet, report({row("a", "1")}, R"("noise": "heat")"), 0)["warnings"],
            Json{"the new report's machine was noisy: heat"});
}

TEST_F(Compare, UsesAggregatesAloneAndNeverTakesASpreadForATime) {
  const auto aggregates = [](const std::string& spread) {
    const auto one = [](const std::string& kind, const std::string& time) {
      return row("a_" + kind, time, R"("run_name": "a", "run_type": "aggregate", "aggregate_name": ")" + kind + '"');
    };
    return report({one("mean", "10"), one("median", "10"), one("stddev", spread), one("cv", spread),
                   row("old_mean", "5"), row("old_stddev", spread)});
  };
  EXPECT_EQ(compare(aggregates("1"), aggregates("9"), 0)["rows"].size(), 2U);
  EXPECT_THAT(run(command(aggregates("1"), aggregates("9"), "--threshold=5%")).out,
              HasSubstr("no test of significance was possible"));
}

TEST_F(Compare, WarnsOfDifferentMachines) {
  const Outcome outcome = run(command(
      report({row("a", "1")}, R"("cpu_model": "A", "governor": "performance", "library_build_type": "release")"),
      report({row("a", "1")}, R"("cpu_model": "B", "governor": "powersave", "library_build_type": "debug")"),
      "--json"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("A against B"), HasSubstr("governor"), HasSubstr("build type")));
}

TEST_F(Compare, ReadsFilesAsSavedAndNamesBrokenOnes) {
  const std::string clean = report({row("a", "1")});
  std::string windows = "\xEF\xBB\xBF";
  for (const char letter : clean) windows += letter == '\n' ? "\r\n" : std::string(1, letter);
  EXPECT_EQ(compare(clean, windows, 0), compare(clean, clean, 0));
  for (std::size_t length = 0; length < clean.size() - 1; length += 7) {
    expect_refusal(command(clean, clean.substr(0, length), "--json"), "incomplete");
  }
  expect_refusal(command(clean, "name,real_time\n", "--json"), "not a JSON report");
  expect_refusal(command(clean, R"({"benchmarks": [1]})", "--json"), "not a Google Benchmark report");
  expect_refusal(command(clean, "{\"a\":" + std::string(100000, '['), "--json"), "nested");
}

TEST_F(Compare, ReadsTheCorpus) {
  RIDGE_NEED_CORPUS();
  const auto text = [](const char* name) { return read_file(corpus() / "gbench" / name); };
  const Json rows = compare(text("test1_run1.json"), text("test1_run2.json"), 1)["rows"];
  EXPECT_EQ(rows.size(), 14U);
  EXPECT_EQ(rows[1]["change"], -0.5);
  EXPECT_EQ(rows[2]["verdict"], "slower");
  compare(text("test2_run.json"), text("test2_run.json"), 0);
  EXPECT_EQ(compare(text("test3_run0.json"), text("test3_run1.json"), 1)["rows"].size(), 4U);
}

}  // namespace
}  // namespace ridge
