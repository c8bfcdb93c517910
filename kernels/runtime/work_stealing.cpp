#include "kernels/runtime/work_stealing.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <system_error>
#include <thread>
#include <vector>

#include "support/error.h"
#include "support/system/memory.h"

namespace ridge {
namespace {

void relax_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

// Where threads wait for a condition that another makes true.
class WaitingRoom {
 public:
  // It spins for about as long as a hand-off takes, then yields, then sleeps. Yields are counted and not timed: where
  // threads outnumber CPUs they then stay ready for their turn, and need not be woken for every layer.
  template <class Condition>
  void wait_until(const Condition& holds) {
    constexpr std::chrono::microseconds kSpin(5);
    constexpr int kYields = 1000;
    using Clock = std::chrono::steady_clock;
    for (const Clock::time_point end = Clock::now() + kSpin; Clock::now() < end; relax_cpu()) {
      if (holds()) return;
    }
    for (int i = 0; i < kYields; ++i) {
      if (holds()) return;
      std::this_thread::yield();
    }
    ++sleepers_;
    for (int seen = wakings_; !holds(); seen = wakings_) futex(FUTEX_WAIT_PRIVATE, seen);
    --sleepers_;
  }

  // Follows the change that makes the condition true.
  void wake() {
    if (sleepers_ == 0) return;
    ++wakings_;
    futex(FUTEX_WAKE_PRIVATE, INT_MAX);
  }

 private:
  // With a condition variable, the waker would wait for sleepers that have yet to get a CPU.
  void futex(int operation, int value) { syscall(SYS_futex, &wakings_, operation, value, nullptr, nullptr, 0); }

  std::atomic<int> sleepers_ = 0;
  std::atomic<int> wakings_ = 0;
};

// One thread's tasks. It takes them from the front, and the others from the back.
struct alignas(kCacheLine) Share {
  Index front = 0;
  std::atomic<Index> back = 0;
  std::atomic<Index> left = 0;

  bool claim() { return left.load(std::memory_order_relaxed) > 0 && left.fetch_sub(1, std::memory_order_relaxed) > 0; }
};

class WorkStealingPool : public ThreadPool {
 public:
  explicit WorkStealingPool(Index threads) : shares_(threads) {
    try {
      for (Index i = 1; i < threads; ++i) helpers_.emplace_back([this, i] { help(i); });
    } catch (const std::system_error&) {
      stop();
      fail<std::runtime_error>("cannot start {} threads", threads);
    }
  }
  ~WorkStealingPool() override { stop(); }

  void run(Index tasks, Call call, void* context) override {
    call_ = call;
    context_ = context;
    for (Index i = 0; i < std::ssize(shares_); ++i) {
      const Range own = Range{0, tasks}.piece(i, std::ssize(shares_));
      shares_[i].front = own.begin;
      shares_[i].back.store(own.end, std::memory_order_relaxed);
      shares_[i].left.store(own.size(), std::memory_order_relaxed);
    }
    attendance_ += kOpen;
    ++job_;
    idle_.wake();
    work(0);
    if ((attendance_ -= kOpen) > 0) finishing_.wait_until([this] { return attendance_ == 0; });
  }

 private:
  static constexpr Index kOpen = Index{1} << 32;

  void help(Index self) {
    flush_denormals();
    for (Index seen = 0;;) {
      idle_.wait_until([&] { return job_ != seen; });
      seen = job_;
      if (stopping_) return;
      if (++attendance_ > kOpen) work(self);
      if (--attendance_ == 0) finishing_.wake();
    }
  }

  void work(Index self) {
    for (Share& own = shares_[self]; own.claim();) call_(context_, own.front++);
    const Index count = std::ssize(shares_);
    for (Index step = 1; step < count; ++step) {
      Share& other = shares_[(self + count - step) % count];
      while (other.claim()) call_(context_, other.back.fetch_sub(1, std::memory_order_relaxed) - 1);
    }
  }

  void stop() {
    stopping_ = true;
    ++job_;
    idle_.wake();
    for (std::thread& helper : helpers_) helper.join();
  }

  // Idle helpers watch this cache line.
  alignas(kCacheLine) std::atomic<Index> job_ = 0;
  std::atomic<bool> stopping_ = false;
  Call call_ = nullptr;
  void* context_ = nullptr;
  // The helpers that are in the job, plus kOpen while more may join. Only they and the caller touch the tasks.
  alignas(kCacheLine) std::atomic<Index> attendance_ = 0;
  alignas(kCacheLine) std::vector<Share> shares_;
  std::vector<std::thread> helpers_;
  WaitingRoom idle_;
  WaitingRoom finishing_;
};

}  // namespace

std::unique_ptr<ThreadPool> make_work_stealing_pool(Index threads) {
  return std::make_unique<WorkStealingPool>(threads);
}

}  // namespace ridge
