#include "bench/reports/duplicate_names.h"

#include <fmt/core.h>

#include <map>
#include <tuple>

namespace ridge {

std::vector<std::size_t> number_duplicates(const std::vector<EntryOrigin>& entries) {
  using Position = std::pair<long, long>;
  std::map<std::string_view, std::map<std::pair<Position, long>, std::size_t>> numbers;
  std::map<std::tuple<std::string_view, Position, std::string_view>, long> times_seen;
  std::vector<const std::size_t*> places;
  for (const auto& [benchmark, position, part] : entries) {
    // Where the indices do not tell benchmarks apart, a repetition or an aggregate that occurs again starts the next
    // one.
    const long turn = part.empty() ? 0 : times_seen[{benchmark, position, part}]++;
    places.push_back(&numbers[benchmark][{position, turn}]);
  }
  for (auto& [name, duplicates] : numbers) {
    std::size_t next = 0;
    for (auto& [position, number] : duplicates) number = next++;
  }
  std::vector<std::size_t> result;
  result.reserve(places.size());
  for (const std::size_t* place : places) result.push_back(*place);
  return result;
}

std::string numbered_name(const std::string& name, std::size_t number) {
  return number == 0 ? name : fmt::format("{} #{}", name, number + 1);
}

}  // namespace ridge
