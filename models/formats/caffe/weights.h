#pragma once

#include <map>

#include "kernels/types/constant.h"
#include "models/formats/caffe/network.h"

namespace ridge::caffe {

// The blobs of a .caffemodel, which layers find by their names. Without a file, every blob is a placeholder.
class Weights {
 public:
  explicit Weights(std::shared_ptr<const Network> file);

  bool are_trained() const { return !by_name_.empty(); }
  // All the blobs of a layer, which must have these shapes but for axes of size 1.
  std::vector<Constant> of(const schema::Layer& layer, const std::vector<Shape>& shapes) const;

 private:
  Constant read(const schema::Blob& blob, const Shape& shape) const;

  std::shared_ptr<const Network> file_;
  std::multimap<std::string, const schema::Layer*> by_name_;
};

// A .binaryproto file, which is one blob.
Constant read_blob(const Path& file);

}  // namespace ridge::caffe
