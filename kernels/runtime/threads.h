#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "kernels/types/window.h"

namespace ridge {

inline constexpr Index kMaxThreads = 1024;

// Makes the calling thread treat subnormal numbers as zero, which it otherwise computes many times more slowly.
// Returns the former state of its floating-point control register.
std::uint64_t flush_denormals();

// The same, for one scope.
class FlushedDenormals {
 public:
  FlushedDenormals() : former_(flush_denormals()) {}
  FlushedDenormals(const FlushedDenormals&) = delete;
  FlushedDenormals& operator=(const FlushedDenormals&) = delete;
  ~FlushedDenormals();

 private:
  std::uint64_t former_;
};

// Ridge's own threads, or a library's. Two pools that both spin while idle would fight over the cores, so all the
// kernels of a network share one.
class ThreadPool {
 public:
  using Call = void (*)(void* context, std::size_t task);
  using Factory = std::unique_ptr<ThreadPool> (*)(Index threads);

  virtual ~ThreadPool() = default;
  // Returns when every task is done. The caller takes part, and the other threads flush denormals.
  virtual void run(Index tasks, Call call, void* context) = 0;
};

// The threads that kernels run on. The caller is one of them. Tasks run with denormals flushed, and must not throw.
class Threads {
 public:
  // Without a factory, the pool is Ridge's own.
  explicit Threads(Index count, ThreadPool::Factory make_pool = nullptr);

  Index count() const { return count_; }
  // Null for one thread.
  ThreadPool* pool() const { return pool_.get(); }

  // Calls task(i) for each i below `tasks`. A thread starts on its own contiguous range, then helps the others.
  template <class Task>
  void for_each(Index tasks, const Task& task) const {
    const auto call = [](void* context, std::size_t i) { (*static_cast<const Task*>(context))(static_cast<Index>(i)); };
    dispatch(tasks, call, const_cast<Task*>(&task));
  }

  // Calls task(range) on ranges that cover [0, items). `item_cost` is roughly the floats that an item touches:
  // work too small to be worth sharing stays on the calling thread.
  template <class Task>
  void for_ranges(Index items, Index item_cost, const Task& task) const {
    constexpr Index kLeastCost = 8192;
    const Index wanted = count_ == 1 ? 1 : std::min(items, 4 * count_);
    const Index pieces = std::clamp(items * item_cost / kLeastCost, Index{1}, wanted);
    for_each(pieces, [&](Index piece) { task(Range{0, items}.piece(piece, pieces)); });
  }

 private:
  void dispatch(Index tasks, ThreadPool::Call call, void* context) const;

  Index count_;
  std::unique_ptr<ThreadPool> pool_;
};

}  // namespace ridge
