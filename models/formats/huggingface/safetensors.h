#pragma once

#include <map>
#include <string>

#include "kernels/types/constant.h"
#include "support/io/path.h"

namespace ridge::huggingface {

// The tensors of one file, whose values are read on demand. Throws InputError if the file is damaged, or has a type
// other than F32, F16 and BF16.
std::map<std::string, Constant> read_safetensors(const Path& path);

}  // namespace ridge::huggingface
