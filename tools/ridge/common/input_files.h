#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/core/model.h"
#include "models/data/image.h"
#include "support/cli/command.h"
#include "support/io/npy.h"

namespace ridge {

// --bgr, --mean and --scale.
struct RecipeOptions {
  void add_to(Command& command);
  ImageRecipe recipe() const;

  bool bgr = false;
  std::string mean = "0";
  std::string scale = "1";
};

struct InputOptions {
  void add_to(Command& command);

  std::vector<std::string> files;
  RecipeOptions images;
};

// An input of a graph, and how a user's file becomes its values: f32, or the input's integral type.
class InputPort {
 public:
  InputPort(const Graph& graph, const Port& port);

  const std::string& name() const { return port_.name; }
  const Shape& shape() const { return shape_; }

  // Where the model's file takes quantised values, an array of integers holds those, as for the file's own engine.
  // Throws InputError for a value that an integral input cannot hold exactly.
  Tensor from_array(const Tensor& array, const Path& file) const;
  // Likewise, with no mean and no scale, pixels are the 256 values of a quantised byte.
  Tensor from_image(const Path& file, ImageRecipe recipe) const;

 private:
  Tensor in_own_type(const Tensor& given, const Path& file, std::string_view advice) const;

  Port port_;
  Shape shape_;
  DataType type_;
  std::optional<Quantization> quantization_;
};

// The files of --input, each "FILE" or "NAME=FILE". Unnamed ones go to the remaining inputs in the model's order.
class InputFiles {
 public:
  explicit InputFiles(const InputOptions& options);

  // Arrays resize the model. Images are resized to it, unless it has no size of its own.
  ModelOptions sized(ModelOptions options) const;

  // With no file at all, seeded values.
  std::vector<Tensor> tensors(const Graph& graph) const;

 private:
  struct File {
    std::string name;
    Path path;
    std::optional<Tensor> array;
  };

  ImageRecipe recipe_;
  std::vector<File> files_;
};

}  // namespace ridge
