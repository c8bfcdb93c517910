#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "kernels/runtime/threads.h"
#include "support/system/memory.h"

namespace ridge::simd {

// Takes some shares of work through many short steps, each of which needs all of the step before. Between steps a
// thread reads one cache line of each other thread's, where a call to the pool would pass several to and fro.
//
// A pool does not promise to run tasks at the same time, so a thread also does any share that nobody has started.
class Lockstep {
 public:
  explicit Lockstep(Index shares) : shares_(shares) {}

  // Calls task(step, share) for each pair.
  template <class Task>
  void run(const Threads& threads, Index steps, const Task& task) {
    for (Share& share : shares_) share.started = share.finished = 0;
    const auto try_share = [&](Index step, Index share) {
      Index expected = step;
      if (!shares_[share].started.compare_exchange_strong(expected, step + 1, std::memory_order_relaxed)) return false;
      task(step, share);
      shares_[share].finished.store(step + 1, std::memory_order_release);
      return true;
    };
    threads.for_each(std::ssize(shares_), [&](Index own) {
      bool is_covering = false;  // for a thread that has not come
      for (Index step = 0; step < steps; ++step) {
        try_share(step, own);
        for (Index share = 0; share < std::ssize(shares_); ++share) {
          for (Index spins = 0; shares_[share].finished.load(std::memory_order_acquire) <= step; ++spins) {
            if (spins < kPatience && !is_covering) continue;
            is_covering = try_share(step, share);
            if (spins >= kPatience && !is_covering) std::this_thread::yield();
          }
        }
      }
    });
  }

 private:
  static constexpr Index kPatience = 20'000;  // some microseconds

  // Counts of steps. Only the second is polled, so they have a cache line each.
  struct Share {
    alignas(kCacheLine) std::atomic<Index> started;
    alignas(kCacheLine) std::atomic<Index> finished;
  };

  std::vector<Share> shares_;
};

}  // namespace ridge::simd
