#include "bench/harness/row.h"

#include <fmt/core.h>

#include <regex>

#include "support/error.h"

namespace ridge {

std::string Row::work() const {
  std::string shared = settings;
  return family + "/" + shared.erase(shared.rfind(choices), choices.size());
}

std::string Row::full_name() const {
  return name() + (iterations > 0 ? fmt::format("/iterations:{}", iterations) : "") +
         (timed_by_worker ? "/manual_time" : "/real_time");
}

void check_row_count(std::initializer_list<std::size_t> lengths) {
  double count = 1;
  for (const std::size_t length : lengths) count *= static_cast<double>(length);
  if (count <= kMaxRows) return;
  fail("this sweep has {:.0f} rows or more, and the limit is {}; shorten its lists", count, kMaxRows);
}

bool passes_filter(const Row& row) {
  const std::string filter = benchmark::GetBenchmarkFilter();
  if (filter.empty() || filter == "all") return true;
  const bool inverted = filter.starts_with('-');
  try {
    static std::map<std::string, std::regex> compiled;
    const auto pattern = compiled.try_emplace(filter, filter.substr(inverted ? 1 : 0), std::regex::extended).first;
    return std::regex_search(row.full_name(), pattern->second) != inverted;
  } catch (const std::regex_error& error) {
    fail("--benchmark_filter: {}", error.what());
  }
}

}  // namespace ridge
