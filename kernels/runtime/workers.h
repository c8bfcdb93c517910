#pragma once

#include <array>
#include <atomic>

#include "kernels/runtime/threads.h"

namespace ridge {

inline thread_local Index usual_worker = 0;

// Calls task(i, worker) for each i below `tasks`, as Threads::for_each does. Tasks that run at the same time have
// different workers, which are numbered below both the threads and the tasks. A thread keeps its worker from call to
// call where it can, so that a worker's memory stays in one core's cache.
template <class Task>
void for_each_with_worker(const Threads& threads, Index tasks, const Task& task) {
  const Index workers = std::min(threads.count(), tasks);
  if (workers == 1) return threads.for_each(tasks, [&](Index i) { task(i, Index{0}); });
  std::array<std::atomic<bool>, kMaxThreads> busy{};
  threads.for_each(tasks, [&](Index i) {
    Index worker = usual_worker % workers;
    while (busy[worker].exchange(true, std::memory_order_acquire)) worker = (worker + 1) % workers;
    if (workers == threads.count()) usual_worker = worker;
    task(i, worker);
    busy[worker].store(false, std::memory_order_release);
  });
}

}  // namespace ridge
