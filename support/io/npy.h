#pragma once

#include "support/io/files.h"
#include "support/numeric/tensor.h"

namespace ridge {

struct NpyArray {
  Tensor tensor;
  bool has_integers = false;  // the file's elements are integers, not floats or booleans
};

// These read a NumPy array of floats, integers or booleans, in either byte order and in C or Fortran order, as f32.
NpyArray read_npy_array(const Path& path);
Tensor read_npy(const Path& path);

void write_npy(const Path& path, const Tensor& tensor);

}  // namespace ridge
