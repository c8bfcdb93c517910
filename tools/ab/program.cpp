#include "tools/ab/program.h"

#include <algorithm>
#include <map>

#include "bench/reports/duplicate_names.h"
#include "support/error.h"
#include "support/numeric/statistics.h"
#include "support/system/process.h"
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

std::string last_error_line(const Captured& captured) {
  constexpr std::size_t kLongest = 200;
  const std::string_view line = trim(split(trim(captured.err), '\n').back());
  return line.empty() ? "" : fmt::format(": {}", line.substr(0, kLongest));
}

std::string escaped(char letter) {
  const bool special = std::string_view(".[\\()*+?{|^$").find(letter) != std::string_view::npos;
  return special ? std::string{'\\', letter} : std::string{letter};
}

std::string exact_pattern(std::string_view name) {
  std::string pattern = "^";
  for (const char letter : name) pattern += escaped(letter);
  return pattern + '$';
}

// For "abc", it matches "abc", "bc" and "c".
std::string endings_pattern(std::string_view line) {
  std::string pattern = '^' + std::string(line.size(), '(');
  for (const char letter : line) pattern += escaped(letter) + ")?";
  pattern.back() = '$';
  return pattern;
}

// Programs differ in their status where the filter matches nothing.
bool matched_nothing(const Captured& captured) {
  return captured.err.find("Failed to match any benchmarks") != std::string::npos;
}

// The benchmark that the line ends with, or nothing. A banner that has no line end runs into the first name.
std::string_view name_in(std::string_view line, const BenchmarkProgram& program) {
  constexpr std::size_t kLongest = 200;
  const auto has_match = [&](const std::string& pattern) {
    return !matched_nothing(run_with(program, {"--benchmark_list_tests=true", "--benchmark_filter=" + pattern}));
  };
  if (has_match(exact_pattern(line))) return line;
  line.remove_prefix(line.size() - std::min(line.size(), kLongest));
  if (!has_match(endings_pattern(line))) return "";
  while (!line.empty() && !has_match(exact_pattern(line))) line.remove_prefix(1);
  return line;
}

}  // namespace

std::vector<ListedBenchmark> BenchmarkProgram::list(const std::string& filter) const {
  std::vector<std::string> flags = {"--benchmark_list_tests=true"};
  if (!filter.empty()) flags.push_back("--benchmark_filter=" + filter);
  const Captured captured = run_with(*this, flags);
  if (matched_nothing(captured)) return {};
  if (!captured.ending.failure().empty() || trim(captured.out).empty()) {
    fail("'{}' {}{}", path, captured.ending.failure().empty() ? "lists no benchmark" : captured.ending.failure(),
         last_error_line(captured));
  }
  std::vector<ListedBenchmark> names;
  std::map<std::string_view, std::size_t> times_seen;
  for (std::string_view line : split(captured.out, '\n')) {
    if (names.empty() && !trim(line).empty()) line = name_in(line, *this);
    if (!trim(line).empty()) names.push_back({std::string(line), numbered_name(std::string(line), times_seen[line]++)});
  }
  return names;
}

std::optional<ReportRow> BenchmarkProgram::sample(const ListedBenchmark& listed) const {
  const MemoryFile file;
  const Captured captured = run_with(*this, {"--benchmark_filter=" + exact_pattern(listed.line),
                                             "--benchmark_out=" + file.path().string(), "--benchmark_out_format=json"});
  if (matched_nothing(captured)) return std::nullopt;
  ReportRow row{.name = listed.name, .error = "the program gave no result for it"};
  try {
    const Report report = read_report(file.path(), metric);
    const auto found = std::ranges::find(report.rows, listed.name, &ReportRow::name);
    if (found == report.rows.end() && !report.rows.empty() && captured.ending.failure().empty()) return std::nullopt;
    if (found != report.rows.end()) row = *found;
    if (found != report.rows.end() && !row.has_time()) return row;
  } catch (const InputError&) {
    // How the program ended says more than what it left.
  }
  if (!captured.ending.failure().empty()) row.error = "the program " + captured.ending.failure();
  if (row.has_time()) row.samples = {median(row.samples)};
  return row;
}

}  // namespace ridge
