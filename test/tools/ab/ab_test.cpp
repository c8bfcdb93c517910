#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "test/helpers/process.h"

namespace ridge {
namespace {

using Json = nlohmann::json;

class Ab : public ProgramTest {
 protected:
  std::string rows_named(const std::string& name) const {
    std::filesystem::create_symlink(program_path("ridge-gate-rows"), folder_.path(name));
    return folder_.path(name);
  }

  // A program with one row, which reports the time that `expression` gives in the shell. It logs each start.
  std::string scripted(const std::string& name, const std::string& expression) const {
    std::string path = folder_.write(name, R"(#!/bin/bash
for flag; do case $flag in --benchmark_list*) echo row; exit ;; --benchmark_out=*) out=${flag#*=} ;; esac; done
echo "${0##*/} $2" >>"${0%/*}/log"
starts=$(wc -l <"${0%/*}/log")
echo "{\"benchmarks\": [{\"name\": \"row\", \"real_time\": $(()" +
                                               expression + R"())}]}" >"$out")");
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
    return path;
  }

  Json race(std::vector<std::string> arguments, int status) const {
    arguments.insert(arguments.begin(), {"ridge", "ab", "--json"});
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.status, status) << outcome.out << outcome.err;
    return Json::parse(outcome.out)["rows"];
  }
};

// Both sides double from pair to pair, which would swamp a test that did not pair them.
TEST_F(Ab, PairsItsSamplesAndStopsOnceARowIsDecided) {
  const std::string drift = " << (starts - 1) / 2";
  const Json rows =
      race({scripted("old", "100" + drift), scripted("new", "110" + drift), "--", "two words,a=\"b\""}, 1);
  EXPECT_EQ(rows[0]["verdict"], "slower");
  EXPECT_NEAR(rows[0]["change"].get<double>(), 0.1, 1e-9);
  EXPECT_EQ(rows[0]["remark"], "8 pairs");
  EXPECT_THAT(read_file(folder_.path("log")), HasSubstr("new two words,a=\"b\"\n"));
}

TEST_F(Ab, ShufflesEachPairAndLeavesANoisyRowOpenAtItsBudget) {
  const std::string before = scripted("old", "1000");
  const std::string after = scripted("new", "(starts - 1) / 2 % 2 ? 850 : 1176");
  EXPECT_EQ(race({before, after, "--budget=0.001"}, 0)[0]["verdict"], "noisy");
  std::filesystem::remove(folder_.path("log"));
  EXPECT_EQ(race({before, after, "--budget=10m", "--threshold=8%"}, 0)[0]["verdict"], "same");
  EXPECT_THAT(read_file(folder_.path("log")), testing::ContainsRegex("new [^\n]*\nnew "));
}

TEST_F(Ab, ACrashOrAMissingRowFailsAndAnyNameIsMatchedExactly) {
  const std::string before = rows_named("before");
  const std::string broken = rows_named("broken");
  const std::vector<std::string> brief = {"--budget=0.001", "--min-time=0.001", "--threshold=10000%"};
  const Json rows = race({before, broken, "--filter=/1024$|max.*65536", brief[0], brief[1], brief[2]}, 1);
  ASSERT_EQ(rows.size(), 6U);
  EXPECT_EQ(rows[0]["verdict"], "failed");
  EXPECT_THAT(rows[0]["remark"].get<std::string>(), HasSubstr("Aborted"));
  EXPECT_EQ(rows[4]["name"], "max(a+b)/1024");
  EXPECT_EQ(rows[4]["remark"], "8 pairs");
  EXPECT_EQ(rows[5]["verdict"], "missing");
  race({before, broken, "--filter=scan/1024|max.*65536", "--allow-missing", brief[0], brief[1], brief[2]}, 0);
}

TEST_F(Ab, AHangIsAFailedRow) {
  const Json rows = race({scripted("old", "1"), scripted("new", "$(sleep 3)"), "--timeout=1"}, 1);
  EXPECT_EQ(rows[0]["remark"], "the program passed its time limit");
}

TEST_F(Ab, TakesNoBannerForABenchmark) {
  // The last part has no line end, so that the first name follows it.
  const auto with_banner = [&](const std::string& name) {
    const std::string script =
        fmt::format("#!/bin/sh\nprintf 'Suite\\n{0} (process %s)\\nready: ' $$\n'{1}' \"$@\"\necho done", name,
                    rows_named(name + "_rows"));
    std::filesystem::permissions(folder_.write(name, script), std::filesystem::perms::owner_all);
    return folder_.path(name);
  };
  const Json rows = race({with_banner("old"), with_banner("new"), "--filter=(sum|scan)/1024", "--budget=0.001",
                          "--min-time=0.001", "--threshold=10000%"},
                         0);
  ASSERT_EQ(rows.size(), 2U) << rows;
  EXPECT_EQ(rows[0]["name"], "sum/1024");
  EXPECT_EQ(rows[0]["remark"], "8 pairs");
}

TEST_F(Ab, KeepsBenchmarksThatShareANameApart) {
  const auto twins = [&](const std::string& name, int second_time) {
    const std::string script = fmt::format(R"(#!/bin/bash
for flag; do case $flag in --benchmark_list*) echo twin; echo twin; exit ;; --benchmark_out=*) out=${{flag#*=}} ;; esac; done
echo '{{"benchmarks": [{{"name": "twin", "family_index": 0, "real_time": 10000}},
                      {{"name": "twin", "family_index": 1, "real_time": {}}}]}}' >"$out")",
                                           second_time);
    std::filesystem::permissions(folder_.write(name, script), std::filesystem::perms::owner_all);
    return folder_.path(name);
  };
  const Json rows = race({twins("old", 100), twins("new", 300)}, 1);
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(rows[0]["verdict"], "same");
  EXPECT_EQ(rows[1]["name"], "twin #2");
  EXPECT_EQ(rows[1]["verdict"], "slower");
}

TEST_F(Ab, ComparesRidgesOwnPrograms) {
  const std::string program = program_path("ridge-kernels");
  const Json rows = race({program, program, "--budget=0.001", "--threshold=10000%", "--", "--shapes=m8n8k8",
                          "--provider=simd", "--threads=1"},
                         0);
  EXPECT_EQ(rows[0]["name"], "gemm/simd/f32/m8n8k8/batch:1/threads:1/real_time");
  EXPECT_EQ(rows[0]["remark"], "8 pairs");
}

TEST_F(Ab, RefusesWhatItCannotCompare) {
  const std::string rows = rows_named("before");
  expect_refusal({"ridge", "ab", rows, folder_.path("absent")}, "cannot run");
  expect_refusal({"ridge", "ab", rows, "true"}, "lists no benchmark");
  expect_refusal({"ridge", "ab", rows, rows, "--filter=nothing"}, "no benchmark in common");
  expect_refusal({"ridge", "ab", rows, rows, "--", "--bogus"}, "--bogus");
  expect_refusal({"ridge", "ab", scripted("old", "0"), scripted("new", "0")}, "no benchmark ran");
}

}  // namespace
}  // namespace ridge
