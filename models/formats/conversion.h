#pragma once

#include <string>
#include <vector>

#include "graphs/passes/decompose.h"
#include "models/formats/common/format.h"

// From a model to the files of any format.
namespace ridge {

// How one of a model's inputs or outputs appears in a file, which may rename it and change an image's layout.
struct PortInFile {
  std::string name;
  Shape shape;                    // the model's own
  Shape order;                    // the file's axis i is the model's axis order[i]; empty where they agree
  DataType type = DataType::f32;  // the model's own logical type

  // Keeps the tensor's type.
  Tensor to_file(const Tensor& tensor) const;
  // Gives the model's own type, which the file may lack. Formats differ in axes of size 1, so only the number of values
  // must fit. Throws std::runtime_error if it does not, or if a value is outside the type.
  Tensor from_file(Tensor tensor) const;
};

// The ports of a graph as they are.
std::vector<PortInFile> own_ports(const Graph& graph, const std::vector<Port>& ports);

struct Conversion {
  std::vector<Written::File> files;
  std::vector<PortInFile> inputs;
  std::vector<PortInFile> outputs;
  std::vector<std::string> notes;  // what the files lose of the model, which its user should know

  // Marks the files as having synthetic weights.
  void mark_synthetic();
  // Writes all the files under `folder` or none, and returns the structure's path.
  Path save(const Path& folder) const;
};

// Puts together the operators that an exporter has spelled out, and then decomposes each composite one that
// `keeps_whole` does not select. Constants are folded.
Graph decompose_for_writing(const Graph& graph, const NodeFilter& keeps_whole = {});

// `name` is a file's, without its folder. Throws Unsupported with the layers that the format cannot express.
Conversion convert(const Graph& graph, const Format& format, const Path& name);
// The same for any model. A language model is written whole, with no length.
Conversion convert(const Model& model, const Format& format, const Path& name);

// The format that a file of this name would have. Throws InputError if the name does not tell.
const Format& format_for_writing(const Path& file);

// A name for a model's file in this format.
Path usual_file_name(const Format& format);

bool is_quantized(const Graph& graph);

}  // namespace ridge
