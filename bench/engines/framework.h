#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "graphs/ir/graph.h"

namespace ridge {

struct Format;

// The packages that are installed into a framework's prefix, beside a Python with NumPy.
struct InstallRecipe {
  std::vector<std::string> wheels;
  // From conda-forge, without their dependencies. Each list gets a folder of its own (conda0, conda1, ...), for
  // packages that the solver would not install together.
  std::vector<std::vector<std::string>> conda_packages;
  // From conda-forge with their dependencies, among which are the Python and its NumPy. It then has no wheels.
  std::vector<std::string> conda_environment;
  std::vector<std::string> debian_packages;  // unpacked into debian, with the dependencies that the system lacks
  // For an adapter in C++. The folders are relative to the prefix, and '{}' stands for the architecture, such as
  // x86_64.
  std::vector<std::string> include_folders;
  std::vector<std::string> library_folders;
  std::vector<std::string> linker_flags;

  // A package on PyPI whose source is built for this machine's CPU, with CMake. The prefix's `project` leads
  // to the CMake project, or to the user's own copy of it, and that has the folder `build`.
  struct SourceBuild {
    std::string package;
    std::string folder;  // of the CMake project, within the package
    std::vector<std::string> flags;
    std::string target;
  };
  std::optional<SourceBuild> source_build;

  bool is_compiled() const { return !linker_flags.empty(); }
};

// One row of the table of frameworks. Its adapter is adapters/NAME_adapter.py, or .cpp if the recipe is compiled, or
// both.
struct Framework {
  std::string name;
  std::string version;  // the version that Ridge installs
  std::string format;   // the model format that it is given
  InstallRecipe recipe;
  std::vector<Precision> precisions = {Precision::f32};
  int weight_bits = 8;           // how many bits an int8 weight may use before its accumulators saturate
  bool has_batches = true;       // if not, its adapter runs the items of a batch one by one
  double time_limit_factor = 1;  // scales the default time limit
  bool resizes = true;           // whether its API can give a file's inputs other sizes
  // Further precisions, which it runs only from a user's own file.
  std::vector<Precision> file_precisions;
  // Whether it would load a layer and compute something else. Such a model is refused.
  bool (*misreads)(const Graph& graph, const Node& node) = nullptr;
  // Further formats, in which it is given only the files that Ridge does not read.
  std::vector<std::string> other_formats;
  bool has_accurate_mode = false;  // a slower one, for a model on which its best fails the accuracy check
  bool has_tuner = false;          // whether its adapter has a class Tuner
  std::string module;              // its name in Python, unless its adapter is in C++
  // The names by which --device takes it off the CPU. See devices.h.
  std::vector<std::string> devices;
  const Format* private_format = nullptr;  // if Ridge writes its format for it alone, and reads no such file
  bool compiles = false;                   // whether loading any network runs a compiler for a minute or more

  bool reads(const std::string& file_format) const {
    return file_format == format || std::ranges::count(other_formats, file_format) > 0;
  }
  const Format& written_format() const;
  bool has_language_models() const { return format == "gguf"; }
  // An adapter in C++ takes and gives only f32.
  bool has_typed_ports() const { return !recipe.is_compiled(); }
};

const std::vector<Framework>& frameworks();

}  // namespace ridge
