#pragma once

#include <map>

#include "graphs/ir/builder.h"
#include "models/formats/common/scope.h"

namespace ridge::caffe {

// The value that each name stands for, as layers write and overwrite them. `layer` is an index in the file's list of
// layers.
class Blobs {
 public:
  // Adds the tensors that the user feeds as inputs.
  Blobs(Builder& builder, const std::vector<LayerLinks>& layers, const Scope& scope, const InputSizes& sizes);

  std::optional<ValueId> find(const std::string& name, std::size_t layer) const;
  void write(const std::string& name, ValueId value);

 private:
  // A tensor that is fed stands for the last value of its name, and earlier ones are still computed.
  struct Fed {
    ValueId value;
    std::size_t last_writer = 0;
  };

  Builder& builder_;
  std::map<std::string, Fed> fed_;
  std::map<std::string, ValueId> written_;
};

}  // namespace ridge::caffe
