#pragma once

#include <span>
#include <string_view>

#include "models/model.h"
#include "models/zoo/layer.h"

namespace ridge {

struct ZooEntry {
  std::string_view name;
  Index size;  // of its square input, in pixels
  Layer (*logits)(Layer image);
  std::string_view description;
};

std::span<const ZooEntry> zoo();

// Letter case is ignored, and '-' is '_'. Null if there is no such network.
const ZooEntry* find_in_zoo(std::string_view name);

// The network from "data" to its softmax, "output", with placeholders for weights.
Graph build_from_zoo(const ZooEntry& entry, const InputSizes& sizes);

}  // namespace ridge
