#pragma once

#include <string>
#include <vector>

#include "bench/networks/given_inputs.h"
#include "models/core/model.h"
#include "models/data/image.h"
#include "support/cli/command.h"
#include "support/io/npy.h"

namespace ridge {

// The options that turn an image into an input.
struct RecipeOptions {
  void add_to(Command& command);
  ImageRecipe recipe() const;
  // Those that were given, for another command.
  std::vector<std::string> flags() const;

  bool bgr = false;
  std::string mean = "0";
  std::string scale = "1";
  bool crop = false;
  std::string resize;
  bool letterbox = false;
  std::string border;
  bool antialias = false;
};

struct InputOptions {
  void add_to(Command& command);

  std::vector<std::string> files;
  RecipeOptions images;
};

// An input of a graph that also takes images.
class InputPort : public ArrayPort {
 public:
  using ArrayPort::ArrayPort;

  // With no mean and no scale, pixels are the 256 values of a quantised byte.
  Tensor from_image(const Path& file, ImageRecipe recipe) const;
  // From pixels that already have the input's shape.
  Tensor from_pixels(const Tensor& pixels, const Path& file, const ImageRecipe& recipe) const;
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
  ImageRecipe recipe_;
  std::vector<GivenInput> files_;
};

}  // namespace ridge
