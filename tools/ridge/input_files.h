#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/image.h"
#include "models/model.h"
#include "support/command.h"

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
