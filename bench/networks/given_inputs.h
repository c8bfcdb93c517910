#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graphs/ir/graph.h"
#include "models/core/model.h"
#include "support/io/path.h"

// The files of --input. Decoding an image is left to the programs that link a decoder.
namespace ridge {

struct GivenInput {
  std::string name;  // empty for the next input that no other names
  Path path;
  std::optional<Tensor> array;  // empty for an image
};

// Each argument is "FILE" or "NAME=FILE".
std::vector<GivenInput> read_given_inputs(const std::vector<std::string>& arguments);

// Arrays resize the model.
void size_by_arrays(const std::vector<GivenInput>& given, InputSizes& sizes);

// The file of each of the graph's inputs. Throws InputError if one has none.
std::vector<const GivenInput*> files_of_inputs(const std::vector<GivenInput>& given, const Graph& graph);

// An input of a graph, and how a user's array becomes its values: f32, or the input's integral type.
class ArrayPort {
 public:
  ArrayPort(const Graph& graph, const Port& port);

  const std::string& name() const { return port_.name; }
  const Shape& shape() const { return shape_; }

  // Where the model's file takes quantised values, an array of integers holds those, as for the file's own engine.
  // Throws InputError for a value that an integral input cannot hold exactly.
  Tensor from_array(const Tensor& array, const Path& file) const;

 protected:
  Tensor in_own_type(const Tensor& given, const Path& file, std::string_view advice) const;

  Port port_;
  Shape shape_;
  DataType type_;
  std::optional<Quantization> quantization_;
};

}  // namespace ridge
