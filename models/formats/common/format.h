#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "models/core/model.h"
#include "support/io/files.h"

namespace ridge {

inline constexpr Index kHeadBytes = 16384;

// A model as a format's files, still in memory.
struct Written {
  struct File {
    Path path;  // relative to the folder that is written to
    std::string bytes;
    // For a file that holds weights: what to put over its bytes at `mark_offset`, or by default after them, to say that
    // they are synthetic. It holds kSyntheticMark, and the format's own readers must pass over it.
    std::string mark;
    std::optional<std::size_t> mark_offset;
  };
  struct Port {
    std::string name;
    bool channels_last = false;  // whether the file has this image with its channels moved to the end
    bool loses_type = false;     // whether it is f32 though declared otherwise, in a format that has types
  };
  std::vector<File> files;   // the structure, and then any weights
  std::vector<Port> inputs;  // in the graph's order
  std::vector<Port> outputs;
};

// One row of the table of formats.
struct Format {
  std::string_view name;
  std::vector<std::string_view> extensions;  // asked only where no format recognises the file
  // Whether a file that starts with these bytes, up to kHeadBytes of them, is surely of this format.
  bool (*recognises)(std::string_view head);
  Model (*read)(const Path& file, const ModelOptions& options);
  // `name` is the file that the user asked for, without its folder. See writing.h for what the graph holds. Null
  // for a format of language models.
  Written (*write)(const Graph& graph, const Path& name);
  std::vector<std::string_view> files_in_folder;  // where a model is a folder, the names of its main file
  std::string_view weights_extension;             // where weights lie beside the structure, under its stem
  // The other files that `read` may look for, relative to this one's folder, so that a download can fetch them too.
  std::vector<std::string> (*companions)(const Path& file) = nullptr;
  // How it can write a quantised model. In a symmetric format, every zero point is 0.
  enum class Integers { none, symmetric, any } integers = Integers::none;
  // Whether its writer takes integer and boolean tensors, and keeps the types of ports. Any other gets real arithmetic.
  bool has_types = false;
  // Whether the format has this composite operator, and so its writer is given the node whole.
  bool (*keeps_whole)(const Graph& graph, const Node& node) = nullptr;
  Written (*write_language)(const LanguageModel& model, const Path& name) = nullptr;
};

// The file of this name, in any letter case, in the same folder.
std::optional<Path> find_beside(const Path& file, std::string_view name);

// Throws InputError if the file is a Git LFS pointer or an HTML page, as a failed download leaves.
void check_downloaded(const Path& file);

// The weights that the user named, or the file beside `structure` with this extension.
std::optional<Path> find_weights(const Path& structure, std::string_view extension, const ModelOptions& options);

}  // namespace ridge
