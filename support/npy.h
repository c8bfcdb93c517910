#pragma once

#include "support/files.h"
#include "support/tensor.h"

namespace ridge {

// Reads a little-endian NumPy array of floats or integers, in C or Fortran order, as f32.
Tensor read_npy(const Path& path);

void write_npy(const Path& path, const Tensor& tensor);

}  // namespace ridge
