#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "bench/harness/arguments.h"
#include "bench/harness/report_formats.h"
#include "bench/harness/row.h"
#include "support/cli/command.h"
#include "support/io/files.h"

namespace ridge {

enum class ConsoleOutput {
  table,    // Ridge's own, unless --benchmark_format asks for one of Google Benchmark's
  summary,  // a column for each engine
  nothing,
};

struct RunOptions {
  ConsoleOutput console_output = ConsoleOutput::table;
  bool keeps_samples = false;           // whether JSON has the time of every run
  std::set<std::string> excluded_rows;  // by full name
  double cooling_seconds = 0;           // the longest pause between repetitions
  std::string shard;                    // for the context
  std::function<void(const Run&)> on_run = [](const Run&) {};
  // Is given a JSON report of each row as it ends, and one of no rows at the start and at the end.
  std::function<void(const std::string&)> on_progress = [](const std::string&) {};
};

struct RunResult {
  int status = 0;
  std::optional<std::string> report;  // in the format of --benchmark_out_format; empty if rows were only listed
};

// Hands the rows and the --benchmark_* flags to Google Benchmark.
RunResult run_rows(const std::vector<Row>& rows, Arguments arguments, const RunOptions& run_options);

// For a program with a command line and a display of its own: runs every row, gives each result to `on_run`, and writes
// the JSON report. Returns the exit status.
int run_rows_silently(const std::vector<Row>& rows, const std::vector<std::string>& command_line, const Path& report,
                      const std::function<void(const Run&)>& on_run);

}  // namespace ridge
