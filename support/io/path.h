#pragma once

#include <filesystem>

namespace ridge {

using Path = std::filesystem::path;

}  // namespace ridge
