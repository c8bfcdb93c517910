#pragma once

#include "graphs/precision/calibration.h"
#include "models/core/model.h"
#include "models/data/image.h"

namespace ridge {

// The images and .npy files in a folder and below it. For a model of several inputs, each folder is one sample, with a
// file for each input under that input's name.
class CalibrationFiles {
 public:
  explicit CalibrationFiles(const Path& folder);

  // A model that has no size of its own takes that of the first image.
  ModelOptions sized(ModelOptions options) const;
  // An array may hold several samples along its first axis. Throws InputError for a file that does not fit the model.
  Samples samples(const Graph& graph, const ImageRecipe& recipe) const;

 private:
  std::vector<Path> files_;
};

}  // namespace ridge
