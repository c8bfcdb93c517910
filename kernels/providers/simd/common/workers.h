#pragma once

#include "kernels/core/kernel.h"
#include "kernels/runtime/workers.h"

namespace ridge::simd {

// Calls task(i, scratch) for each i below `tasks`. Each thread has `share` bytes of the scratch memory to itself.
template <class Task>
void for_each_with_scratch(const Threads& threads, Index tasks, const Buffer& scratch, Index share, const Task& task) {
  for_each_with_worker(threads, tasks,
                       [&](Index i, Index worker) { task(i, scratch.as<std::byte>() + worker * share); });
}

}  // namespace ridge::simd
