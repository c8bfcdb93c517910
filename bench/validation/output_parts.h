#pragma once

#include <vector>

#include "graphs/ir/graph.h"

namespace ridge {

// An output may join tensors of unlike size, such as a detector's boxes and scores. The check judges each by itself.
struct OutputParts {
  struct Part {
    // It follows a function such as the sigmoid, whose smallest results engines give only roughly.
    bool approximated = false;
    bool probabilities = false;  // so its values, and their errors, are on a scale of 1 at most
    bool indices = false;        // whole numbers that come from a TopK, such as classes
    bool selected = false;       // a TopK has picked its values
  };
  std::vector<Part> parts = {Part()};
  std::vector<int> part_of;  // for each value; empty if nothing was concatenated
};

// For each output.
std::vector<OutputParts> find_output_parts(const Graph& graph);

}  // namespace ridge
