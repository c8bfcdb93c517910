#pragma once

#include <string_view>

#include "support/io/files.h"

namespace ridge {

// A file with synthetic weights has this text near one of its ends, at a place that its format leaves free.
inline constexpr std::string_view kSyntheticMark = "ridge-synthetic-weights";

bool is_marked_synthetic(const Path& file);

// For a format that has no such place, and whose framework reads no further than it needs: the size of a file, less a
// mark that follows the weights.
Index size_before_mark(const InputFile& file);

}  // namespace ridge
