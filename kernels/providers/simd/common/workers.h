#pragma once

#include <atomic>

#include "kernels/core/kernel.h"

namespace ridge::simd {

// Calls task(i, scratch) for each i below `tasks`. Each thread has `share` bytes of the scratch memory to itself.
template <class Task>
void for_each_with_scratch(const Threads& threads, Index tasks, const Buffer& scratch, Index share, const Task& task) {
  std::atomic<Index> next = 0;
  threads.for_each(std::min(threads.count(), tasks), [&](Index worker) {
    for (Index i = next++; i < tasks; i = next++) task(i, scratch.as<std::byte>() + worker * share);
  });
}

}  // namespace ridge::simd
