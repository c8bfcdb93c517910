#pragma once

#include <string>

#include "kernels/runtime/optimisations.h"
#include "support/numeric/tensor.h"

namespace ridge {

// What a user may choose about how kernels run. Empty means the default, and a provider ignores what it has no use for.
struct Choices {
  std::string algorithm;      // preferred wherever it applies
  std::string device;         // an index, or part of a name
  std::string program_cache;  // the file of compiled programs
  std::string records;        // the file of tuning records to follow; empty for none
  Optimisations optimisations;
  // The most threads that this process will want of a CPU device, or 0 for one on each CPU. It keeps a driver from
  // starting others, which would wake for every kernel. A driver reads it once, when its devices are first listed.
  Index most_device_threads = 0;
};

}  // namespace ridge
