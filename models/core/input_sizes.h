#pragma once

#include "models/core/model.h"

namespace ridge {

// Resolves the shapes of a model's inputs from the file and the user's options. A reader calls it for each input, in
// the model's order.
class InputResolver {
 public:
  explicit InputResolver(const InputSizes& sizes) : sizes_(sizes) {}

  // `declared` starts with the batch, and has 0 for a dynamic dimension. It and the result are in the file's layout.
  Shape resolve(const std::string& name, Shape declared, bool channels_last = false);

 private:
  const InputSizes& sizes_;
  std::size_t unnamed_taken_ = 0;
};

}  // namespace ridge
