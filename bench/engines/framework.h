#pragma once

#include <string>
#include <vector>

#include "graphs/ir/graph.h"

namespace ridge {

// What is put into a framework's prefix, beside a Python with NumPy.
struct Recipe {
  std::vector<std::string> wheels;
  // From conda-forge, without their dependencies. Lists that its solver would not join go to conda0, conda1, ...
  std::vector<std::vector<std::string>> conda_packages;
  std::vector<std::string> debian_packages;  // unpacked into debian, with the dependencies that the system lacks
  // For an adapter in C++. The folders are relative to the prefix, and '{}' stands for the likes of x86_64.
  std::vector<std::string> include_folders;
  std::vector<std::string> library_folders;
  std::vector<std::string> linker_flags;

  bool is_compiled() const { return !linker_flags.empty(); }
};

// One row of the table of frameworks. Its adapter is adapters/NAME_adapter.py, or .cpp if the recipe is compiled.
struct Framework {
  std::string name;
  std::string version;  // the one that is installed
  std::string format;   // the one that it is given
  Recipe recipe;
  std::vector<Precision> precisions = {Precision::f32};
  int weight_bits = 8;      // those of an int8 weight that its sums have room for
  bool has_batches = true;  // or else its adapter runs the items in turn
  double slowness = 1;      // scales the default time limit
  bool resizes = true;      // whether its API can give a file's inputs other sizes
  // Those in which it runs only a user's own file.
  std::vector<Precision> file_precisions;
  // Whether it would load a layer and compute something else. Such a model is refused.
  bool (*misreads)(const Graph& graph, const Node& node) = nullptr;
};

const std::vector<Framework>& frameworks();

}  // namespace ridge
