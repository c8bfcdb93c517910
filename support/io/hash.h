#pragma once

#include <string>
#include <string_view>

namespace ridge {

// XXH3, as 16 hexadecimal digits.
std::string hash_text(std::string_view bytes);

}  // namespace ridge
