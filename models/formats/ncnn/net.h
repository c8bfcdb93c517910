#pragma once

#include <string>
#include <vector>

#include "models/formats/common/writing.h"

namespace ridge::ncnn {

// The lines of a .param, while they are written. Here any number of layers may read a blob.
class Net {
 public:
  using BlobId = std::size_t;

  // A layer is named after its first output. `settings` are as "0=64 1=3", and `sizes` are the output's.
  BlobId add(const std::string& type, const std::string& name, const std::vector<BlobId>& inputs,
             const std::string& settings, const Shape& sizes);

  // Gives the last layer one more output.
  BlobId add_output(const std::string& name, const Shape& sizes) { return add("", name, {}, "", sizes); }

  // With a Split after each blob that has several readers, as ncnn needs. `names` gives their names.
  std::string text(Writing& names) const;

 private:
  struct Line {
    std::string type;  // empty for a further output of the layer before
    std::string name;
    std::vector<BlobId> inputs;
    std::string settings;
    Shape sizes;
    int readers = 0;
  };

  std::vector<Line> lines_;
};

}  // namespace ridge::ncnn
