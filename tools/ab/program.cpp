#include "tools/ab/program.h"

#include <algorithm>
#include <set>

#include "support/error.h"
#include "support/statistics.h"
#include "support/subprocess.h"
#include "support/text.h"

namespace ridge {
namespace {

// The user's arguments override the time, but not `last`.
Captured run_with(const BenchmarkProgram& program, const std::vector<std::string>& last) {
  // A name without a folder is a file here, if there is one, before it is one on the PATH.
  std::error_code ignored;
  const bool here = std::filesystem::is_regular_file(program.path, ignored);
  std::vector<std::string> command = {here ? std::filesystem::absolute(program.path).string() : program.path,
                                      fmt::format("--benchmark_min_time={}", program.min_seconds)};
  command.insert(command.end(), program.arguments.begin(), program.arguments.end());
  command.insert(command.end(), last.begin(), last.end());
  return capture_program(command, program.limit_seconds);
}

std::string last_words(const Captured& captured) {
  constexpr std::size_t kLongest = 200;
  const std::string_view line = trim(split(trim(captured.err), '\n').back());
  return line.empty() ? "" : fmt::format(": {}", line.substr(0, kLongest));
}

std::string exact_pattern(std::string_view name) {
  std::string pattern = "^";
  for (const char letter : name) {
    if (std::string_view(".[\\()*+?{|^$").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern + '$';
}

}  // namespace

std::vector<std::string> BenchmarkProgram::list(const std::string& filter) const {
  std::vector<std::string> flags = {"--benchmark_list_tests=true"};
  if (!filter.empty()) flags.push_back("--benchmark_filter=" + filter);
  const Captured captured = run_with(*this, flags);
  // Programs differ in their status where the filter matches nothing.
  if (captured.err.find("Failed to match any benchmarks") != std::string::npos) return {};
  if (!captured.failure.empty() || trim(captured.out).empty()) {
    fail("'{}' {}{}", path, captured.failure.empty() ? "lists no benchmark" : captured.failure, last_words(captured));
  }
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  for (const std::string_view line : split(captured.out, '\n')) {
    if (!trim(line).empty() && seen.insert(line).second) names.emplace_back(line);
  }
  return names;
}

ReportRow BenchmarkProgram::sample(const std::string& name) const {
  const MemoryFile file;
  const Captured captured = run_with(*this, {"--benchmark_filter=" + exact_pattern(name),
                                             "--benchmark_out=" + file.path().string(), "--benchmark_out_format=json"});
  ReportRow row{.name = name, .error = "the program gave no result for it"};
  try {
    const Report report = read_report(file.path(), metric);
    const auto found = std::ranges::find(report.rows, name, &ReportRow::name);
    if (found != report.rows.end()) row = *found;
    if (found != report.rows.end() && !row.has_time()) return row;
  } catch (const InputError&) {
    // How the program ended says more than what it left.
  }
  if (!captured.failure.empty()) row.error = "the program " + captured.failure;
  if (row.has_time()) row.samples = {median(row.samples)};
  return row;
}

}  // namespace ridge
