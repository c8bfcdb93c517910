#pragma once

#include "models/core/model.h"

namespace ridge {

// Settles the shapes of a model's inputs, which a reader presents in the model's order.
class InputResolver {
 public:
  explicit InputResolver(const InputSizes& sizes) : sizes_(sizes) {}

  // `declared` starts with the batch, and has 0 for what the file leaves open. It and the result are in the file's
  // layout.
  Shape resolve(const std::string& name, Shape declared, bool channels_last = false);

 private:
  const InputSizes& sizes_;
  std::size_t unnamed_taken_ = 0;
};

}  // namespace ridge
