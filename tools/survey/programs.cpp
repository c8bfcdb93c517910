#include "tools/survey/programs.h"

#include <filesystem>

#include "support/error.h"

namespace ridge::survey {

Programs::Programs(const Path& folder)
    : ridge(folder / "ridge"), kernels(folder / "ridge-kernels"), networks(folder / "ridge-networks") {
  for (const Path& program : {ridge, kernels, networks}) {
    if (!std::filesystem::exists(program)) fail("'{}' is needed, and is not there", program.string());
  }
  for (const Path& place : {folder.parent_path() / "test", folder}) {
    if (std::filesystem::exists(place / "ridge-kernel-tests")) kernel_tests = place / "ridge-kernel-tests";
  }
}

}  // namespace ridge::survey
