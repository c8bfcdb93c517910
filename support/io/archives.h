#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace ridge {

// The same files always give the same bytes.
std::string pack_tar(const std::map<std::string, std::string_view>& files);

// Empty unless this is a whole tar file, with nothing but plain files of different names in it.
std::optional<std::map<std::string, std::string>> unpack_tar(std::string_view bytes);

// The same for a zip file, whose files may not come to more than `limit` bytes in all.
std::optional<std::map<std::string, std::string>> unpack_zip(std::string_view bytes, std::int64_t limit);

}  // namespace ridge
