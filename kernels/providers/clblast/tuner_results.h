#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "support/io/path.h"

// The files that CLBlast's own tuner programs write. The library does not read them itself.
namespace ridge::clblast {

using KernelParameters = std::unordered_map<std::string, std::size_t>;

// The fastest parameters in f32 on this device for the kernels that Ridge's calls use, by the names that the library
// has for those. Throws InputError for a damaged file, or a folder without any.
std::map<std::string, KernelParameters> read_tuner_results(const Path& folder, std::string_view device_name);

}  // namespace ridge::clblast
