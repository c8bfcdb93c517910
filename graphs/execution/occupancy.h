#pragma once

#include <functional>
#include <map>
#include <vector>

#include "kernels/types/window.h"

namespace ridge {

// Which bytes of an arena are taken at which steps. It is a segment tree over the steps, so that finding room costs
// about the same however many tensors there are.
class Occupancy {
 public:
  explicit Occupancy(Index steps);

  // The lowest offset at which `size` bytes are free during all of `steps`, or one past everything if there are very
  // many gaps to try. `allowed` gives the first offset that may be used from a given one on.
  Index find_room(Range steps, Index size, const std::function<Index(Index)>& allowed) const;
  void take(Range steps, Range bytes);

 private:
  using Intervals = std::map<Index, Index>;  // the end of each interval of taken bytes, by its start

  struct Segment {
    Intervals spanning;     // of the tensors whose lifetimes span this segment, but not its parent
    Intervals overlapping;  // of those, and of the tensors recorded in its descendants
  };

  // Calls visit(segment, whether `steps` spans it) for the segments that make up `steps`, and for those above them.
  template <class Visit>
  void walk(Range steps, const Visit& visit) const;

  Index leaves_;
  std::vector<Segment> segments_;  // the children of i are 2i and 2i + 1
};

}  // namespace ridge
