#pragma once

#include <memory>

#include "formats/tflite/schema_generated.h"
#include "models/formats/channels_last/description.h"

namespace ridge::tflite {

// Where a constant's bytes lie.
struct Stretch {
  std::shared_ptr<const InputFile> file;
  Index offset = 0;
  Index size = 0;
};

// A quantised tensor stands for real numbers.
channels_last::Numbers numbers_of(const schema::Tensor& tensor);
// The values of a tensor of integers of at most 16 bits.
std::optional<Range> narrow_range(const schema::Tensor& tensor);

// A constant's values are read from the file, and dequantised, when they are needed.
channels_last::TensorRecord read_tensor(const schema::Tensor& tensor, const Stretch& bytes);

}  // namespace ridge::tflite
