#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/window.h"

struct pthreadpool;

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

// The threads that kernels run on. The caller is one of them. Tasks run with denormals flushed, and must not throw.
class Threads {
 public:
  using Call = void (*)(void* context, std::size_t task);
  // Runs tasks on a library's own threads. Two pools that both spin while idle would fight over the cores.
  using Dispatcher = void (*)(Index threads, Index tasks, Call call, void* context);

  explicit Threads(Index count, Dispatcher dispatcher = nullptr);
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads();

  Index count() const { return count_; }
  // Null for one thread, and under a dispatcher.
  pthreadpool* pool() const { return pool_; }

  // Calls task(i) for each i below `tasks`. A thread starts on its own run of neighbours, then helps the others.
  template <class Task>
  void for_each(Index tasks, const Task& task) const {
    const auto call = [](void* context, std::size_t i) { (*static_cast<const Task*>(context))(static_cast<Index>(i)); };
    dispatch(tasks, call, const_cast<Task*>(&task));
  }

  // Calls task(range) on ranges that cover [0, items). `item_cost` is roughly the floats that an item touches:
  // work too small to repay a hand-off stays on the caller.
  template <class Task>
  void for_ranges(Index items, Index item_cost, const Task& task) const {
    constexpr Index kLeastCost = 8192;
    const Index wanted = count_ == 1 ? 1 : std::min(items, 4 * count_);
    const Index pieces = std::clamp(items * item_cost / kLeastCost, Index{1}, wanted);
    for_each(pieces, [&](Index piece) { task(Range{0, items}.piece(piece, pieces)); });
  }

 private:
  void dispatch(Index tasks, Call call, void* context) const;

  Index count_;
  Dispatcher dispatcher_;
  pthreadpool* pool_ = nullptr;
};

}  // namespace ridge
