#pragma once

#include <memory>

#include "formats/tflite/schema_generated.h"
#include "models/formats/channels_last/description.h"
#include "support/io/files.h"

namespace ridge::tflite {

// Where a constant's bytes lie.
struct FileRegion {
  std::shared_ptr<const InputFile> file;
  Index offset = 0;
  Index size = 0;
};

// TFLite's name for one of Ridge's types, other than qint8.
schema::Type schema_type(DataType type);

// A constant's values are read from the file, and dequantised, when they are needed.
channels_last::TensorRecord read_tensor(const schema::Tensor& tensor, const FileRegion& bytes);

}  // namespace ridge::tflite
