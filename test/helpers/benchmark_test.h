#pragma once

#include <nlohmann/json.hpp>

#include "support/text.h"
#include "test/helpers/process.h"

namespace ridge {

using Json = nlohmann::json;

// A test of a benchmark program.
class BenchmarkTest : public ProgramTest {
 protected:
  // Runs it briefly, and parses its report strictly.
  Json report(std::vector<std::string> command, int expected_status = 0) {
    command.insert(command.begin() + (command[0] == "ridge-faulty" ? 2 : 1), "--benchmark_min_time=0.01");
    command.push_back("--benchmark_out=" + folder_.path("report.json"));
    last_ = run(command);
    EXPECT_EQ(last_.status, expected_status) << last_.err;
    return Json::parse(read_file(folder_.path("report.json")));
  }

  std::vector<std::string> list(std::vector<std::string> command) const {
    command.emplace_back("--benchmark_list_tests");
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    const std::vector<std::string_view> names = split(outcome.out, '\n');
    return {names.begin(), names.end() - 1};
  }

  static std::string error_of(const Json& row) { return row.value("error_message", ""); }

  Outcome last_{};
};

}  // namespace ridge
