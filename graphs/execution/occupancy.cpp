#include "graphs/execution/occupancy.h"

#include <algorithm>
#include <bit>
#include <iterator>

namespace ridge {
namespace {

// Intervals that touch are merged.
void add_interval(std::map<Index, Index>& intervals, Range bytes) {
  auto next = intervals.upper_bound(bytes.begin);
  const bool extends = next != intervals.begin() && std::prev(next)->second >= bytes.begin;
  Index& end = (extends ? std::prev(next) : intervals.emplace_hint(next, bytes.begin, bytes.end))->second;
  end = std::max(end, bytes.end);
  for (; next != intervals.end() && next->first <= end; next = intervals.erase(next)) end = std::max(end, next->second);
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
  constexpr int kMaxTries = 64;
  std::vector<const Intervals*> taken;
  walk(steps, [&](Index segment, bool spanned) {
    const Intervals& intervals = spanned ? segments_[segment].overlapping : segments_[segment].spanning;
    if (!intervals.empty()) taken.push_back(&intervals);
  });
  Index offset = allowed(0);
  for (int tries = 0; tries < kMaxTries; ++tries) {
    const Index tried = offset;
    for (const Intervals* intervals : taken) {
      const auto after = intervals->lower_bound(offset + size);
      if (after != intervals->begin() && std::prev(after)->second > offset) offset = allowed(std::prev(after)->second);
    }
    if (offset == tried) return offset;
  }
  for (const Intervals* intervals : taken) offset = std::max(offset, intervals->rbegin()->second);
  return allowed(offset);
}

void Occupancy::take(Range steps, Range bytes) {
  walk(steps, [&](Index segment, bool spanned) {
    add_interval(segments_[segment].overlapping, bytes);
    if (spanned) add_interval(segments_[segment].spanning, bytes);
  });
}

}  // namespace ridge
