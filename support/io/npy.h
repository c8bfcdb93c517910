#pragma once

#include <map>

#include "support/io/files.h"
#include "support/numeric/tensor.h"

namespace ridge {

// Reads a NumPy array of floats, integers or booleans, in either byte order and in C or Fortran order. It keeps its
// type.
Tensor read_npy(const Path& path);

// The same from the bytes of such a file.
Tensor parse_npy(std::string_view bytes);

// The arrays of a .npz file, by name, each as the bytes of a .npy file.
std::map<std::string, std::string> read_npz(const Path& path);

// Writes the tensor in its own type. NumPy has no bf16, which becomes f32.
void write_npy(const Path& path, const Tensor& tensor);

}  // namespace ridge
