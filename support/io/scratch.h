#pragma once

#include "support/io/temporary.h"

namespace ridge {

// A private folder for files that are too large for memory. It is a TemporaryPath, and after SIGKILL or a crash it goes
// when the next one is made.
class ScratchFolder {
 public:
  ScratchFolder();

  const Path& path() const { return folder_.path(); }

 private:
  FileDescriptor lock_;  // held until the folder has gone
  TemporaryPath folder_;
};

}  // namespace ridge
