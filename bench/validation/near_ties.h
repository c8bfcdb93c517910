#pragma once

#include <vector>

#include "graphs/ir/graph.h"

namespace ridge {

// An integer that is decided by real numbers, such as an ArgMax or a thresholded mask, jumps where rounding flips a
// near tie. This returns `actual` with the expected value wherever that explains a difference, so that the rest can be
// compared exactly.
//
// To find those places, reference runs again with noise of the precision's error limit on the real inputs and
// constants. That happens only if some integer differs. `rounded_otherwise` is as for check_outputs.
std::vector<Tensor> without_flipped_ties(const Graph& graph, const std::vector<Tensor>& inputs,
                                         std::vector<Tensor> actual, const std::vector<Tensor>& expected,
                                         Precision precision, const std::vector<Tensor>& rounded_otherwise);

}  // namespace ridge
