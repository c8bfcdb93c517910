#pragma once

#include "kernels/types/constant.h"
#include "support/io/files.h"

namespace ridge::nnef {

// A .dat file. Its values are read when they are needed, and as they are stored: without any scale.
struct TensorFile {
  enum Kind { real, integer, quantized };
  Kind kind;
  Constant values;
};

TensorFile read_tensor_file(const Path& path);

// The contents of such a file, in f32.
std::string tensor_file_bytes(const Constant& values);

// The file of a variable, relative to the model's folder. Throws InputError for a label that leads out of that.
Path file_of_label(std::string_view label);

}  // namespace ridge::nnef
