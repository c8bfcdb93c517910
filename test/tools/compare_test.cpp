#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "test/helpers/process.h"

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
