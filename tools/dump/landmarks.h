#pragma once

#include <map>
#include <string>
#include <vector>

#include "graphs/ir/graph.h"

// A writer or a quantiser renames layers, and adds or folds the ones that work on single elements. The layers that
// combine values keep their order and their sizes, so two files of one model are matched by those.
namespace ridge {

struct Landmark {
  Index weights;  // how many, or 0
  Shape sizes;    // of its output, sorted and without ones, since formats order their axes differently
  // The dumped tensor in which it ends, after the scales and activations that follow it. Empty if that is not dumped.
  std::string tensor;
};

// `dumped` has the identity of each value that is in the dump.
std::vector<Landmark> find_landmarks(const Graph& graph, const std::map<ValueId, std::string>& dumped);

// For the tensors of the first, those of the second.
using Counterparts = std::map<std::string, std::string>;
Counterparts match_landmarks(const std::vector<Landmark>& first, const std::vector<Landmark>& second);

}  // namespace ridge
