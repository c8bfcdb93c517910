#include "kernels/runtime/threads.h"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <latch>
#include <thread>

#include "kernels/core/provider.h"
#include "kernels/providers/registry.h"
#include "kernels/runtime/runtime.h"
#include "support/system/machine.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

TEST(Threads, RunEachTaskOnceWhateverTheirNumber) {
  for (const Index count : {2, 3, 17}) {
    const Threads threads(count);
    for (Index job = 0; job < 2000; ++job) {
      std::vector<int> runs(job % 41);
      threads.for_each(std::ssize(runs), [&](Index task) { ++runs[task]; });
      ASSERT_EQ(std::ranges::count(runs, 1), std::ssize(runs)) << count << " threads, job " << job;
    }
  }
}

// Has a task wait for all the others, so that each thread takes one.
std::vector<pthread_t> gather(const Threads& threads) {
  std::vector<pthread_t> found(threads.count());
  std::latch all(threads.count());
  threads.for_each(threads.count(), [&](Index task) {
    found[task] = pthread_self();
    all.arrive_and_wait();
  });
  return found;
}

TEST(Threads, WakeFromSleep) {
  const Threads threads(4);
  const std::vector<pthread_t> first = gather(threads);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  EXPECT_EQ(gather(threads), first);
}

TEST(Threads, DoNotWaitForOneThatHasLostItsCpu) {
  static std::atomic<bool> held;
  const Threads threads(3);
  const auto usual = std::signal(SIGUSR1, [](int /*signal*/) {
    for (held = true; held;) std::this_thread::yield();
  });
  pthread_kill(gather(threads)[1], SIGUSR1);
  while (!held) std::this_thread::yield();
  std::atomic<Index> done = 0;
  for (int job = 0; job < 100; ++job) threads.for_each(9, [&](Index /*task*/) { ++done; });
  held = false;
  std::signal(SIGUSR1, usual);
  EXPECT_EQ(done, 900);
}

TEST(Threads, XnnpackGetsNoMoreThanThereAreCpusAndSaysSo) {
  const Provider& xnnpack = find_provider("xnnpack");
  if (!xnnpack.available()) GTEST_SKIP() << "xnnpack is not in this build";
  const Index cpus = std::ssize(allowed_cpus());
  const Problem problem = make_problem(Gemm{4}, {{2, 3}});
  const Parameters parameters{.weights = Constant::filled({4, 3}, 1)};
  const auto remark = [&](Index threads) {
    const Runtime runtime(xnnpack, threads);
    return xnnpack.prepare({problem, parameters, runtime.threads, {Layout::channels_first}})->traits().remark;
  };
  EXPECT_EQ(remark(cpus), "");
  EXPECT_THAT(remark(cpus + 1), HasSubstr("only " + std::to_string(cpus)));
}

}  // namespace
}  // namespace ridge
