#include "bench/reports/namesakes.h"

#include <fmt/core.h>

#include <map>
#include <tuple>

namespace ridge {

std::vector<std::size_t> number_namesakes(const std::vector<EntryOrigin>& entries) {
  using Position = std::pair<long, long>;
  std::map<std::string_view, std::map<std::pair<Position, long>, std::size_t>> numbers;
  std::map<std::tuple<std::string_view, Position, std::string_view>, long> times_seen;
  std::vector<const std::size_t*> places;
  for (const auto& [benchmark, position, part] : entries) {
    // Where positions do not tell, a repetition or an aggregate that comes again is that of the next benchmark.
    const long turn = part.empty() ? 0 : times_seen[{benchmark, position, part}]++;
    places.push_back(&numbers[benchmark][{position, turn}]);
  }
  for (auto& [name, namesakes] : numbers) {
    std::size_t next = 0;
    for (auto& [position, number] : namesakes) number = next++;
  }
  std::vector<std::size_t> result;
  result.reserve(places.size());
  for (const std::size_t* place : places) result.push_back(*place);
  return result;
}

std::string namesake_name(const std::string& name, std::size_t number) {
  return number == 0 ? name : fmt::format("{} #{}", name, number + 1);
}

}  // namespace ridge
