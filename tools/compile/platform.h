#pragma once

#include "tools/compile/backend.h"

namespace ridge::compile {

// Where generated code is to run. Its files are in shipped/.
struct Platform {
  std::string name;
  std::string summary;
  std::string cmake;               // the template of its CMakeLists.txt
  std::vector<std::string> files;  // copied as they are
  std::string clock;               // for main.c
  std::string entry;               // the function that calls main.c's start(folder)
  bool main_in_library = false;
  bool emulated = false;

  Artifacts project(const Job& job, const Backend& backend, const Generated& generated, bool has_main) const;
};

const std::vector<Platform>& platforms();

}  // namespace ridge::compile
