#pragma once

#include <string>
#include <vector>

#include "graphs/precision/calibration.h"
#include "models/core/model.h"
#include "models/data/image.h"

namespace ridge {

// The files of a user's real inputs: those in a folder and below it, or one file of arrays.
struct DataFiles {
  // `option` is for messages. Throws InputError if there is no image or array.
  DataFiles(const std::string& option, const Path& place);

  void leave_out(const Path& file);
  // A model that has no size of its own takes that of the first image.
  ModelOptions sized(ModelOptions options) const;

  Path root;
  std::vector<Path> files;  // images, .npy and .npz files, sorted
  Index others = 0;         // files of other kinds
};

// Whether a .npy file, or an array of a .npz file, is named as labels are.
bool is_name_of_labels(std::string_view name);

bool has_extension(const Path& file, std::initializer_list<std::string_view> extensions);

// Those files as inputs of one model. An array may hold several samples along its first axis. For a model of several
// inputs, a .npz file has an array for each, or else a folder has a file for each, under the input's name.
struct DataSet {
  // Throws InputError for an array that does not fit the model. An image is decoded only when its sample is read.
  DataSet(const DataFiles& files, const Graph& graph, const ImageRecipe& recipe);

  struct Source {
    Path file;  // that of the first input
    Index samples;
  };
  std::vector<Source> sources;           // in the order of their samples
  std::vector<std::string> input_names;  // as files have them
  std::vector<Path> label_files;         // the .npy files that hold labels
  Samples samples;
  std::vector<std::string> notes;
};

}  // namespace ridge
