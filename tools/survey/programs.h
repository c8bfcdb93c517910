#pragma once

#include "support/io/path.h"

namespace ridge::survey {

// The programs that a survey runs, and that a bundle holds.
struct Programs {
  // `folder` is the bin of a build, an installation or a bundle. Throws InputError if it lacks one.
  explicit Programs(const Path& folder);

  Path ridge;
  Path kernels;
  Path networks;
  Path kernel_tests;  // empty where they were not built, as in an installation
};

}  // namespace ridge::survey
