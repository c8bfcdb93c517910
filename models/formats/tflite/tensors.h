#pragma once

#include <memory>

#include "formats/tflite/schema_generated.h"
#include "models/formats/channels_last/description.h"

namespace ridge::tflite {

// Where a constant's bytes lie.
struct FileRegion {
  std::shared_ptr<const InputFile> file;
  Index offset = 0;
  Index size = 0;
};

// A quantised tensor stands for real numbers.
channels_last::ElementKind element_kind_of(const schema::Tensor& tensor);
// The range of a tensor's type, if that is an integer of at most 16 bits.
std::optional<Range> small_integer_range(const schema::Tensor& tensor);

// A constant's values are read from the file, and dequantised, when they are needed.
channels_last::TensorRecord read_tensor(const schema::Tensor& tensor, const FileRegion& bytes);

}  // namespace ridge::tflite
