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
  using Runs = std::map<Index, Index>;  // the end of each run of taken bytes, by its start

  struct Segment {
    Runs throughout;  // of the tensors whose lives span it, and not its parent
    Runs ever;        // of those, and of the ones that are recorded below it
  };

  // Calls visit(segment, whether `steps` spans it) for the segments that make up `steps`, and for those above them.
  template <class Visit>
  void walk(Range steps, const Visit& visit) const;

  Index leaves_;
  std::vector<Segment> segments_;  // the children of i are 2i and 2i + 1
};

}  // namespace ridge
