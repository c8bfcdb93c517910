#pragma once

#include <string>
#include <string_view>

#include "support/io/files.h"

namespace ridge {

// Each is 64 hexadecimal digits, in lower case.
std::string sha256_of_bytes(std::string_view bytes);
std::string sha256_of_file(const Path& path);

}  // namespace ridge
