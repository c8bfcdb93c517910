#pragma once

#include <string>

#include "kernels/runtime/choices.h"
#include "kernels/runtime/device.h"
#include "kernels/runtime/threads.h"

namespace ridge {

struct Provider;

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
  Optimisations optimisations;
};

}  // namespace ridge
