#pragma once

#include <string>

namespace ridge {

// The serial of the phone that adb can use: the one that is `wanted`, or else the only one. Throws InputError with what
// to do about it.
std::string usable_phone(const std::string& wanted);

bool is_usable_phone(const std::string& serial);

}  // namespace ridge
