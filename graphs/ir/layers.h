#pragma once

#include "graphs/ir/graph.h"

namespace ridge {

// The nodes of one name: a layer of the model's file or, after the passes, a fused group under its first layer's name.
struct LayerGroup {
  std::string name;
  std::string_view type;           // the operator that does most of its work
  std::vector<std::string> fused;  // the other layers that are fused into it
  std::vector<ValueId> inputs;     // without constants
  std::vector<ValueId> outputs;    // those that other layers or ports read
  bool does_work = false;          // more than reshaping, or receiving an input
};

// In the order in which they finish. A value that only reorders a channels-last file's tensor stands for that tensor.
std::vector<LayerGroup> list_layers(const Graph& graph);

}  // namespace ridge
