#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace ridge {

// The same files always give the same bytes.
std::string pack_tar(const std::map<std::string, std::string_view>& files);

// Empty unless this is a whole tar file, with nothing but plain files of different names in it.
std::optional<std::map<std::string, std::string>> unpack_tar(std::string_view bytes);

}  // namespace ridge
