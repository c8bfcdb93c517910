#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "models/core/model.h"
#include "models/zoo/layer.h"

namespace ridge {

struct ZooEntry {
  std::string_view name;
  Index size;  // of its square input, in pixels
  Outputs (*network)(const Layer& image);
  std::string_view description;
  std::string_view aliases = {};  // with spaces between them
};

std::span<const ZooEntry> zoo();

// The classic classifiers that a benchmark runs unless it is given others.
std::vector<std::string> usual_models();

// By its name or an alias. Letter case and a last "_frozen" are ignored, and '-' is '_'. Null if there is no such
// network.
const ZooEntry* find_in_zoo(std::string_view name);

// The network from its input, "data", with placeholders for weights. A classifier ends at its softmax, "output".
Graph build_from_zoo(const ZooEntry& entry, const InputSizes& sizes);

}  // namespace ridge
