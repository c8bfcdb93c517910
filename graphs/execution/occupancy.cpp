#include "graphs/execution/occupancy.h"

#include <algorithm>
#include <bit>
#include <iterator>

namespace ridge {
namespace {

// Runs that touch become one.
void add_run(std::map<Index, Index>& runs, Range bytes) {
  auto next = runs.upper_bound(bytes.begin);
  const bool extends = next != runs.begin() && std::prev(next)->second >= bytes.begin;
  Index& end = (extends ? std::prev(next) : runs.emplace_hint(next, bytes.begin, bytes.end))->second;
  end = std::max(end, bytes.end);
  for (; next != runs.end() && next->first <= end; next = runs.erase(next)) end = std::max(end, next->second);
}

}  // namespace

Occupancy::Occupancy(Index steps)
    : leaves_(static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(steps)))), segments_(2 * leaves_) {}

template <class Visit>
void Occupancy::walk(Range steps, const Visit& visit) const {
  const auto descend = [&](const auto& self, Index segment, Range own) -> void {
    if (own.end <= steps.begin || steps.end <= own.begin) return;
    const bool spanned = steps.begin <= own.begin && own.end <= steps.end;
    visit(segment, spanned);
    if (spanned) return;
    const Index middle = (own.begin + own.end) / 2;
    self(self, 2 * segment, {own.begin, middle});
    self(self, 2 * segment + 1, {middle, own.end});
  };
  descend(descend, 1, {0, leaves_});
}

Index Occupancy::find_room(Range steps, Index size, const std::function<Index(Index)>& allowed) const {
  constexpr int kMostTries = 64;
  std::vector<const Runs*> taken;
  walk(steps, [&](Index segment, bool spanned) {
    const Runs& runs = spanned ? segments_[segment].ever : segments_[segment].throughout;
    if (!runs.empty()) taken.push_back(&runs);
  });
  Index offset = allowed(0);
  for (int tries = 0; tries < kMostTries; ++tries) {
    const Index tried = offset;
    for (const Runs* runs : taken) {
      const auto after = runs->lower_bound(offset + size);
      if (after != runs->begin() && std::prev(after)->second > offset) offset = allowed(std::prev(after)->second);
    }
    if (offset == tried) return offset;
  }
  for (const Runs* runs : taken) offset = std::max(offset, runs->rbegin()->second);
  return allowed(offset);
}

void Occupancy::take(Range steps, Range bytes) {
  walk(steps, [&](Index segment, bool spanned) {
    add_run(segments_[segment].ever, bytes);
    if (spanned) add_run(segments_[segment].throughout, bytes);
  });
}

}  // namespace ridge
