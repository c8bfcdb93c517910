#include "kernels/providers/simd/recurrent/lockstep.h"

#include <gtest/gtest.h>

namespace ridge::simd {
namespace {

TEST(Lockstep, RunsEachShareOnceAfterAllOfTheStepBefore) {
  constexpr Index kShares = 3;
  constexpr Index kSteps = 200;
  for (const Index count : {1, 2, 5}) {
    const Threads threads(count);
    Lockstep lockstep(kShares);
    for (int run = 0; run < 2; ++run) {
      std::atomic<Index> done = 0;
      std::atomic<Index> out_of_step = 0;
      lockstep.run(threads, kSteps,
                   [&](Index step, Index /*share*/) { out_of_step += done++ / kShares != step ? 1 : 0; });
      EXPECT_EQ(done, kShares * kSteps);
      EXPECT_EQ(out_of_step, 0);
    }
  }
}

}  // namespace
}  // namespace ridge::simd
