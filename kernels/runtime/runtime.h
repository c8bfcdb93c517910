#pragma once

#include <string>

#include "kernels/runtime/device.h"
#include "kernels/runtime/threads.h"

namespace ridge {

struct Provider;

// What a user may choose about how kernels run. Empty means the default, and a provider ignores what it has no use for.
struct Choices {
  std::string algorithm;      // preferred wherever it applies
  std::string device;         // an index, or part of a name
  std::string program_cache;  // the file of compiled programs
  std::string records;        // the file of tuning records to follow; empty for none
};

// What a provider's kernels run on. It must outlive them.
struct Runtime {
  // Throws Unsupported if the provider needs a device and there is none.
  Runtime(const Provider& provider, Index thread_count, const Choices& choices = {});

  // Waits for the kernels that have been run.
  void finish() const {
    if (device != nullptr) device->finish();
  }

  Device* device;  // null for a provider that runs on the host
  Threads threads;
  std::string algorithm;
};

}  // namespace ridge
