#pragma once

#include "models/formats/common/format.h"

namespace ridge::gguf {

Format format();

// What a file says of itself, whatever its architecture and its types.
struct Summary {
  Index vocabulary;
  std::string precision;  // which Ridge may not know
};

// Throws InputError if the file is damaged, or is no language model.
Summary summarize(const Path& file);

}  // namespace ridge::gguf
