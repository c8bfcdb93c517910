#pragma once

#include <string>
#include <vector>

#include "models/model.h"

namespace ridge {

struct SampleModel {
  std::string name;
  Model model;
};

// Small networks with seeded weights that between them have every operator, in the forms where formats differ.
std::vector<SampleModel> sample_models(Index batch);

// All of them side by side, as one graph.
Graph united_samples(Index batch);

}  // namespace ridge
