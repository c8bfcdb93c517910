#pragma once

#include <string_view>

namespace ridge {

struct BuildInfo {
  std::string_view version;
  std::string_view commit;
  std::string_view compiler;
  std::string_view build_type;
};

BuildInfo build_info();

}  // namespace ridge
