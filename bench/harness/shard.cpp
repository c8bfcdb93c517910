#include "bench/harness/shard.h"

#include <map>

#include "support/error.h"
#include "support/text.h"

namespace ridge {

Shard::Shard(std::string_view text) {
  if (const std::vector<std::string_view> parts = split(text, '/'); parts.size() == 2) {
    number = parse_number<Index>(trim(parts[0])).value_or(0);
    count = parse_number<Index>(trim(parts[1])).value_or(0);
  }
  if (number < 1 || number > count) fail("--shard: '{}' is not I/N, with I from 1 to N", text);
}

std::set<std::string> Shard::rows_of_others(const std::vector<Row>& rows) const {
  std::map<std::string, Index> turns;
  std::set<std::string> names;
  for (const Row& row : rows) {
    const Index turn = turns.try_emplace(row.work(), std::ssize(turns)).first->second;
    if (turn % count != number - 1) names.insert(row.full_name());
  }
  return names;
}

std::string Shard::text() const { return fmt::format("{}/{}", number, count); }

}  // namespace ridge
