#pragma once

#include "support/io/temporary.h"

namespace ridge {

// A private folder for files that are too large for memory. It is removed as a TemporaryPath is; one left behind by
// SIGKILL or a crash is removed when the next is made.
class ScratchFolder {
 public:
  ScratchFolder();

  const Path& path() const { return folder_.path(); }

 private:
  FileDescriptor lock_;  // held until the folder has gone
  TemporaryPath folder_;
};

}  // namespace ridge
