#pragma once

#include <string>
#include <vector>

#include "bench/networks/model_variant.h"
#include "support/cli/command.h"

namespace ridge {

// The options of ridge-networks that choose a model's inputs and outputs.
class VariantOptions {
 public:
  void add_to(Command& command);
  // One for each combination of sizes, with no model yet. Throws InputError.
  std::vector<ModelVariant> expand() const;

 private:
  ModelVariant shared_variant() const;

  std::vector<std::string> image_sizes_;
  std::string batches_ = "1";
  std::vector<std::string> dims_;
  std::vector<std::string> input_shapes_;
  std::vector<std::string> inputs_;
  std::vector<std::string> tensors_;
  bool bgr_ = false;
  std::string mean_;
  std::string scale_;
};

}  // namespace ridge
