#pragma once

#include <memory>
#include <optional>

#include "kernels/types/constant.h"
#include "support/io/files.h"

namespace ridge::ncnn {

// Walks through a .bin file, in which the layers' arrays follow one another. Without a file it gives placeholders.
class WeightStream {
 public:
  explicit WeightStream(const std::optional<Path>& path);

  struct Array {
    Constant values;
    bool is_int8 = false;  // the values are the stored integers, which need their scales
  };

  // An array that starts with a tag for its type.
  Array tagged(const Shape& shape);
  // An array of plain floats.
  Constant raw(const Shape& shape);
  // Throws InputError if the file has more.
  void finish() const;

 private:
  Index advance(Index bytes);
  Constant take(const Shape& shape, DataType type);

  Path path_;
  std::shared_ptr<const InputFile> file_;
  Index size_;
  Index offset_ = 0;
};

}  // namespace ridge::ncnn
