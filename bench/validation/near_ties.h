#pragma once

#include <set>
#include <vector>

#include "graphs/ir/graph.h"

namespace ridge {

// For each value, whether it holds integers, in their own type or cast to a real one.
std::vector<bool> find_discrete_values(const Graph& graph);

// An integer that is decided by real numbers, such as an ArgMax or a thresholded mask, jumps where rounding flips a
// near tie. This returns `actual` with the expected value wherever that explains a difference, so that the rest can be
// compared exactly.
//
// To find those places, reference runs again with noise of the precision's error limit on the real inputs and
// constants. That happens only if some integer differs. `rounded_otherwise` is as for check_outputs. The outputs
// that are `skipped` stay as they are.
std::vector<Tensor> without_flipped_ties(const Graph& graph, const std::vector<Tensor>& inputs,
                                         std::vector<Tensor> actual, const std::vector<Tensor>& expected,
                                         Precision precision, const std::vector<Tensor>& rounded_otherwise,
                                         const std::set<std::size_t>& skipped = {});

}  // namespace ridge
