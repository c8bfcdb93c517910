#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graphs/ir/graph.h"
#include "support/io/path.h"

namespace ridge {

struct LanguageModel;

// What a user may change about a model's inputs.
struct InputSizes {
  Index batch = 1;
  std::optional<std::array<Index, 2>> image;          // height and width
  std::optional<std::array<Index, 2>> image_if_open;  // the same, only where the file gives none
  // Whole shapes as the file has them, which win over the above: by name, and for the remaining inputs in the model's
  // order.
  std::map<std::string, Shape> named;
  std::vector<Shape> in_order;
  // The sizes of symbolic dimensions, which win over the batch. A reader ignores the names that its file lacks.
  std::map<std::string, Index> dims;
};

struct ModelOptions {
  std::optional<Path> weights;       // in place of those beside the file
  InputSizes sizes;                  // a named shape for a tensor inside the model makes that an input
  std::string format;                // empty to tell it from the file
  std::vector<std::string> tensors;  // in place of the model's outputs
};

struct Model {
  Graph graph;
  std::string format;  // "zoo", or the name of a file format
  bool trained = false;
  std::vector<std::string> notes;  // what its user should know, such as where the graph was ended
  Path structure_file;             // these two are empty where there is no such file
  Path weights_file;
  // That of the file: int8 if anything in it is quantised, and f16 if its tensors are, not its weights alone. A
  // language model's is that of its weights.
  Precision precision = Precision::f32;
  bool fixes_other_sizes = false;  // the file states sizes for its inputs, and these are not the graph's
  bool has_other_outputs = false;  // the user has chosen them
  // Whether its files hold all its weights, and so can go to a framework as they are. They may still be synthetic.
  bool has_stored_weights = false;
  std::map<std::string, Index> symbolic_dims;  // the names in the file's inputs, and the sizes that they came to
  // The items of a run, if the reader can tell. Graph::batch is the first axis of the first input, which may be time.
  std::optional<Index> batch;
  // By layer, the PyTorch module that it came from, such as "blocks.5.mlp.fc2", where the file says.
  std::map<std::string, std::string> modules;
  std::shared_ptr<const LanguageModel> language;  // what the graph was made from, if it is one
};

// "224x224"
std::array<Index, 2> parse_image_size(std::string_view text);

// The first image's height and width; without one, the first input less its batch.
std::string size_text(const Graph& graph);

}  // namespace ridge
