#pragma once

#include <map>
#include <string_view>

namespace ridge::opencl {

// The text of each file in cl/, which the build embeds.
const std::map<std::string_view, std::string_view>& embedded_files();

}  // namespace ridge::opencl
