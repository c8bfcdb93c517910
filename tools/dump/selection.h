#pragma once

#include "graphs/ir/graph.h"
#include "tools/dump/landmarks.h"
#include "tools/dump/manifest.h"
#include "tools/dump/request.h"

namespace ridge {

// The tensors of a dump. They become outputs of the graph, so any engine gives them in the plain layout, and a run
// without a dump has nothing to skip.
struct DumpSelection {
  Manifest manifest;                 // its layers, without their files and kernels, and its two maps
  std::vector<std::size_t> outputs;  // for each of their tensors in turn, its place among the graph's outputs
  std::vector<Landmark> landmarks;
};

// `source` is the model as it was read, and `graph` the same in the precision of the run; it gains the outputs.
// Says why a named layer has no file, and throws InputError for one that is unknown.
DumpSelection select_for_dump(const Graph& source, Graph& graph, const DumpRequest& request);

}  // namespace ridge
