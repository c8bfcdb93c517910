#pragma once

#include <map>
#include <string_view>

#include "support/numeric/tensor.h"

namespace ridge::c {

// A function in src/. All its parameters are pointers.
struct Routine {
  std::string_view name;
  std::string_view file;
  Index code_bytes;  // for a Cortex-M4, from GCC 12 with -O2, without what it calls
  void (*call)(void* const* arguments);
};

const Routine& find_routine(std::string_view name);

// The text of each file in src/, which the build embeds.
const std::map<std::string_view, std::string_view>& embedded_files();

}  // namespace ridge::c
