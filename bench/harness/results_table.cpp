#include "bench/harness/results_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "bench/validation/cross_check.h"
#include "bench/validation/usefulness.h"
#include "kernels/providers/simd/peaks.h"
#include "support/cli/table.h"
#include "support/system/machine.h"
#include "support/text.h"
#include "support/version.h"

namespace ridge {
namespace {

struct Line {
  const Row* row;
  const RowResult* result;
  const RowResult* next;  // in its race; null if none competes
  Axes work;
};

// A column that is empty on every line is left out.
struct Column {
  std::string heading;
  std::function<std::string(const Line&)> cell;
  bool is_optional = false;  // whether it gives way in a narrow terminal
  char alignment = '>';
};

std::string figure_text(std::optional<double> value, std::string_view format) {
  return value ? fmt::format(fmt::runtime(format), *value) : "";
}

Column counter_column(std::string heading, const char* key, std::string_view format, bool is_optional = false) {
  return {std::move(heading), [=](const Line& line) { return figure_text(line.result->counter(key), format); },
          is_optional};
}

std::string p99_cell(const Line& line) {
  const std::optional<double> seconds = line.result->p99_seconds();
  return seconds ? format_seconds(*seconds) : (line.row->timed_by_worker ? "-" : "");
}

std::string error_cell(const Line& line) {
  const std::optional<double> against_f32 = line.result->counter("precision_error");
  return line.result->is_unchecked()
             ? "?"
             : figure_text(against_f32 ? against_f32 : line.result->counter("max_error"), "{:.1e}");
}

std::string lead_cell(const Line& line) {
  if (!line.result->competes()) return line.result->is_unchecked() ? "?" : "!";
  return line.next != nullptr ? line.result->time().lead_over(line.next->time()) : "";
}

// The time of a run tells the throughput unless a run has several items, or several go on at once.
std::string throughput_cell(const Line& line) {
  const RowName name(line.row->name());
  const bool differs = name.setting("batch") != "1" || !name.setting("streams").empty();
  return differs ? figure_text(line.result->counter("items_per_second"), "{:.1f}") : "";
}

// By the median, as the time beside it is.
std::string tokens_cell(const Line& line) {
  const RowName name(line.row->name());
  const std::optional<double> tokens = parse_number<double>(name.setting("prompt") + name.setting("generate"));
  return tokens && line.result->counter("tokens_per_second")
             ? fmt::format("{:.1f}", *tokens / line.result->time().seconds)
             : "";
}

std::string fallback_cell(const Line& line) {
  const double percent = line.result->counter("fallback_percent").value_or(0);
  return percent >= 1 ? fmt::format("{:.0f}%", percent) : "";
}

std::string algorithm_cell(const Line& line) {
  return line.row->timed_by_worker ? "" : std::string(split(line.result->repetitions.back().label, ';')[0]);
}

std::vector<Column> figure_columns() {
  return {{"engine", [](const Line& line) { return contender_of(*line.row); }, false, '<'},
          {"median", [](const Line& line) { return format_seconds(line.result->time().seconds); }},
          {"tokens/s", tokens_cell},
          {"spread", [](const Line& line) { return fmt::format("{:.1f}%", 100 * line.result->time().spread); }},
          {"p99", p99_cell},
          counter_column("memory", "model_rss_mb", "{:.0f} MB"),
          {"error", error_cell},
          {"lead", lead_cell},
          counter_column("instructions", kInstructionsCounter, "{:.0f}"),
          counter_column("missed", "missed_percent", "{:.1f}%"),
          counter_column("drift", "drift_percent", "{:+.1f}%", true),
          {"items/s", throughput_cell, true},
          {"of peak", [](const Line& line) { return figure_text(line.result->peak_percent(), "{:.0f}%"); }, true},
          {"fallback", fallback_cell, true},
          {"algorithm", algorithm_cell, true, '<'}};
}

std::vector<Line> lines_of(const Standings& standings, const std::vector<Race>& races) {
  std::vector<Line> lines;
  for (const Race& race : races) {
    for (std::size_t i = 0; i < race.size(); ++i) {
      const RowResult* next = i + 1 < race.size() ? &standings.of(*race[i + 1]) : nullptr;
      Axes work = RowName(race[i]->name()).axes;
      std::erase_if(work, [](const Axis& axis) { return is_of_contender(axis) || axis.first == "family"; });
      lines.push_back({race[i], &standings.of(*race[i]), next != nullptr && next->competes() ? next : nullptr, work});
    }
  }
  return lines;
}

// Takes from every line the axes that all have alike.
Axes take_shared_axes(std::vector<Line>& lines) {
  Axes shared = lines.at(0).work;
  for (const Line& line : lines) {
    std::erase_if(shared, [&](const Axis& axis) { return std::ranges::count(line.work, axis) == 0; });
  }
  for (Line& line : lines) {
    std::erase_if(line.work, [&](const Axis& axis) { return std::ranges::count(shared, axis) > 0; });
  }
  return shared;
}

std::vector<Column> axis_columns(const std::vector<Line>& lines) {
  std::vector<Column> columns;
  std::set<std::string> keys;
  for (const Line& line : lines) {
    for (const Axis& axis : line.work) {
      const auto cell = [key = axis.first](const Line& one) {
        const auto found = std::ranges::find(one.work, key, &Axis::first);
        return found != one.work.end() ? found->second : "";
      };
      const bool is_number = !is_textual(axis) && parse_number<double>(axis.second);
      if (keys.insert(axis.first).second) columns.push_back({axis.first, cell, false, is_number ? '>' : '<'});
    }
  }
  return columns;
}

std::string axes_text(const Axes& axes) {
  std::vector<std::string> parts(axes.size());
  std::ranges::transform(axes, parts.begin(), axis_text);
  return printable(fmt::format("{}", fmt::join(parts, ", ")));
}

// With its headings first. It is empty if `must_fit` and it could fit only by cutting names.
std::string lay_out(const std::vector<Line>& lines, const std::vector<Column>& columns, std::size_t width,
                    bool must_fit) {
  std::vector<TableRow> table(lines.size() + 1);
  std::string alignment;
  std::vector<std::size_t> optional;
  std::size_t needed = 0;
  for (const Column& column : columns) {
    TableRow cells(lines.size());
    std::ranges::transform(lines, cells.begin(), column.cell);
    const std::size_t widest = std::ranges::max(cells, {}, &std::string::size).size();
    if (widest == 0) continue;
    if (column.is_optional) optional.insert(optional.begin(), alignment.size());
    if (!column.is_optional) needed += std::max(widest, column.heading.size()) + (needed > 0 ? 2 : 0);
    alignment += column.alignment;
    table[0].push_back(column.heading);
    for (std::size_t i = 0; i < cells.size(); ++i) table[i + 1].push_back(std::move(cells[i]));
  }
  return must_fit && needed > width ? "" : format_table_within(std::move(table), alignment, width, optional);
}

std::string legend_of(const std::vector<Line>& lines, std::size_t width) {
  if (std::ranges::none_of(lines, [](const Line& line) { return p99_cell(line) == "-"; })) return "";
  return wrapped(fmt::format("A p99 needs {} runs; a longer --benchmark_min_time gives more.", kLeastRunsForP99),
                 width);
}

std::string remark_on(const RowResult& result) {
  if (result.is_useless()) {
    return fmt::format("it cannot win, since its cosine against f32 is under {:g}", kLeastUsefulCosine);
  }
  return result.is_unchecked() ? fmt::format("it cannot win, since it is {}", kUnchecked) : result.error;
}

}  // namespace

std::string machine_lines(const std::vector<Row>& rows, std::size_t width) {
  const Machine& host = machine();
  const BuildInfo build = build_info();
  std::vector<std::string> peaks;
  std::set<std::pair<Index, Precision>> seen;
  for (const Row& row : rows) {
    const Precision precision = has_own_peak(row.precision) ? row.precision : Precision::f32;
    if (!seen.emplace(row.cpus(), precision).second) continue;
    const double gflops = ridge::peaks(row.cpus(), precision).peak_gflops;
    if (std::isnan(gflops)) continue;
    peaks.push_back(fmt::format("{:.0f} in {} on {}", gflops, precision_name(precision), counted(row.cpus(), "CPU")));
  }
  const std::string_view target = simd::instruction_set();
  const std::string_view instructions = target.starts_with("AVX3") ? "AVX-512" : target;  // the first is Highway's name
  return wrapped(
             printable(fmt::format("{}, {}, {}; Ridge {} ({})", host.cpu_model, counted(std::ssize(host.cpus), "CPU"),
                                   instructions, build.version, build.commit)),
             width) +
         (peaks.empty() ? "" : wrapped(fmt::format("Measured peak, in GFLOP/s: {}", fmt::join(peaks, ", ")), width));
}

std::string results_table(const Standings& standings, const std::vector<Race>& races, std::size_t width) {
  std::vector<Line> lines = lines_of(standings, races);
  if (lines.empty()) return "";
  std::string text = wrapped(axes_text(take_shared_axes(lines)), width);
  std::vector<Column> columns = axis_columns(lines);
  std::ranges::copy(figure_columns(), std::back_inserter(columns));
  std::string table = lay_out(lines, columns, width, true);
  // Where the settings leave no room for the figures, they head each race.
  const bool has_headings = table.empty();
  if (has_headings) table = lay_out(lines, figure_columns(), width, false);

  const std::vector<std::string_view> printed = split(table, '\n');
  const bool has_rivals = lines.size() > races.size();
  text += fmt::format("{}\n", printed[0]);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const bool starts_race = i == 0 || lines[i].work != lines[i - 1].work;
    if (starts_race && i > 0 && has_rivals) text += '\n';
    if (starts_race && has_headings && !lines[i].work.empty()) text += wrapped(axes_text(lines[i].work) + ':', width);
    text += fmt::format("{}\n", printed[i + 1]);
  }
  return text + legend_of(lines, width);
}

std::string notes_on_rows(const Standings& standings, std::size_t width) {
  using Subject = std::pair<std::string, std::string>;  // a contender, and the remark on it
  std::vector<Subject> order;
  std::map<Subject, std::vector<const Row*>> rows;
  for (const Row* row : standings.rows()) {
    const Subject subject(contender_of(*row), remark_on(standings.of(*row)));
    if (subject.second.empty()) continue;
    if (!rows.contains(subject)) order.push_back(subject);
    rows[subject].push_back(row);
  }
  std::string text;
  for (const Subject& subject : order) {
    const auto& [contender, remark] = subject;
    const Row& first = *rows[subject][0];
    const RowResult& result = standings.of(first);
    const bool skipped = remark.starts_with(kSkipped);
    const char* mark = result.has_time() ? (result.is_unchecked() ? "?" : "!") : (skipped ? "Skipped" : "FAILED");
    const Index others = std::ssize(rows[subject]) - 1;
    std::string reason = remark.substr(skipped ? kSkipped.size() : 0);
    // A command stays on one line, so that it can be pasted.
    constexpr std::string_view kRun = ", run: ";
    const std::size_t run = reason.find(kRun);
    const std::string command = run != std::string::npos ? reason.substr(run + kRun.size()) : "";
    if (!command.empty()) reason.resize(run + kRun.size() - 1);
    text += wrapped(printable(fmt::format(
                        "{} {} on {}{}: {}", mark, contender, skipped ? RowName(first.name()).subject : first.work(),
                        others > 0 ? fmt::format(", and {}", counted(others, "more row")) : "", reason)),
                    width);
    if (!command.empty()) text += fmt::format("    {}\n", command);
  }
  return text;
}

}  // namespace ridge
