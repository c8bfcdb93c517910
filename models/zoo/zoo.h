#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "models/core/model.h"
#include "models/language/language_model.h"
#include "models/zoo/layer.h"

namespace ridge {

struct ZooEntry {
  // An image is "data". Text is "input_ids", "attention_mask" and "token_type_ids", each of [batch, seq]. Audio is
  // "input_features", of [batch, 80 mel bins, frames].
  enum Kind { image, text, audio };

  std::string_view name;
  Index size;  // unless the user gives another: an image's side, or the symbolic dimension seq or frames
  Outputs (*network)(const Inputs& inputs);
  std::string_view description;
  std::string_view aliases = {};  // with spaces between them
  Kind kind = image;
  LanguageModel (*language)() = nullptr;  // in the place of the size, the network and the kind
};

std::span<const ZooEntry> zoo();

// The classic classifiers that a benchmark runs unless it is given others.
std::vector<std::string> usual_models();

// By its name or an alias. Letter case and a last "_frozen" are ignored, and '-' is '_'. Null if there is no such
// network.
const ZooEntry* find_in_zoo(std::string_view name);

// The network with placeholders for weights. A classifier ends at its softmax, "output". A language model has seeded
// weights, and may be asked for `tensors` that its graph otherwise lacks.
Model build_from_zoo(const ZooEntry& entry, const InputSizes& sizes, const std::vector<std::string>& tensors = {});

}  // namespace ridge
