#pragma once

#include <string>
#include <vector>

#include "models/formats/common/writing.h"

namespace ridge::ncnn {

// The lines of a .param, while they are written. Here any number of layers may read a blob.
class Net {
 public:
  using BlobId = std::size_t;

  // Each layer has one output, and is named after it. `settings` are as "0=64 1=3", and `sizes` are the output's.
  BlobId add(const std::string& type, const std::string& name, const std::vector<BlobId>& inputs,
             const std::string& settings, const Shape& sizes);

  // With a Split after each blob that has several readers, as ncnn needs. `names` gives their names.
  std::string text(Writing& names) const;

 private:
  struct Line {
    std::string type;
    std::string name;
    std::vector<BlobId> inputs;
    std::string settings;
    Shape sizes;
    int readers = 0;
  };

  std::vector<Line> lines_;
};

}  // namespace ridge::ncnn
