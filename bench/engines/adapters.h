#pragma once

#include <map>
#include <string_view>

namespace ridge::adapters {

// The text of each file under adapters/, by its name without any folder. The build embeds them.
const std::map<std::string_view, std::string_view>& embedded_files();

}  // namespace ridge::adapters
