#pragma once

#include <string>

#include "test/models/formats/onnx_text.h"

// Operands that are easy to make again in Python, for outputs that come from ONNX Runtime.
namespace ridge::onnx_text {

inline Tensor patterned(char name, const Shape& shape) {
  Tensor tensor{shape};
  for (Index i = 0; i < element_count(shape); ++i) {
    tensor.values.push_back(static_cast<float>((i * 7 + name) % 23 - 11) / 16);
  }
  return tensor;
}

inline std::string stored_pattern(char name, const Shape& shape) {
  return floats({name}, shape, patterned(name, shape).values);
}

}  // namespace ridge::onnx_text
