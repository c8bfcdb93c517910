#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/image.h"
#include "models/model.h"

namespace ridge {

// The files of --input, each "FILE" or "NAME=FILE". Unnamed ones go to the remaining inputs in the model's order.
class InputFiles {
 public:
  explicit InputFiles(const std::vector<std::string>& arguments);

  // Arrays resize the model. Images are resized to it, unless it has no size of its own.
  void set_sizes(InputSizes& sizes) const;

  // With no file at all, seeded values.
  std::vector<Tensor> tensors(const Graph& graph, const ImageRecipe& recipe) const;

 private:
  struct File {
    std::string name;
    Path path;
    std::optional<Tensor> array;
  };

  std::vector<File> files_;
};

}  // namespace ridge
