#pragma once

#include <memory>

#include "kernels/types/constant.h"
#include "support/io/files.h"

namespace ridge::darknet {

// A place in a .weights file, where the layers' floats follow one another. Without a file it gives placeholders.
class WeightStream {
 public:
  WeightStream() = default;
  explicit WeightStream(const Path& path);

  Constant next(const Shape& shape);
  Index position() const { return position_; }
  // Whether a connected layer's weights are [inputs, outputs], as in the oldest files.
  bool is_transposed() const { return transposed_; }
  // Throws InputError if the file has more.
  void finish() const;

 private:
  Index advance(Index bytes);

  Path path_;
  std::shared_ptr<const InputFile> file_;
  Index size_ = 0;
  Index position_ = 0;
  bool transposed_ = false;
};

}  // namespace ridge::darknet
