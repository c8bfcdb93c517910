#include <algorithm>
#include <numeric>

#include "graphs/execution/executor.h"
#include "graphs/execution/lowering.h"
#include "graphs/execution/occupancy.h"
#include "graphs/execution/step.h"
#include "graphs/ir/builder.h"
#include "graphs/ir/inspection.h"
#include "kernels/providers/registry.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/random.h"

namespace ridge {
namespace {

bool overlap(Range one, Range other) { return one.begin < other.end && other.begin < one.end; }

TEST(Occupancy, FindsTheLowestFreeOffset) {
  constexpr Index kSteps = 37;
  RandomGenerator random(1);
  Occupancy occupancy(kSteps);
  std::vector<std::pair<Range, Range>> taken;
  for (int i = 0; i < 60; ++i) {
    const Index first = random.between(0, kSteps - 1);
    const Range life{first, random.between(first + 1, std::min(first + 12, kSteps))};
    const Index size = random.between(1, 9);
    Index lowest = 0;
    const auto clashes = [&](const auto& other) {
      return overlap(life, other.first) && overlap({lowest, lowest + size}, other.second);
    };
    while (std::ranges::any_of(taken, clashes)) ++lowest;
    ASSERT_EQ(occupancy.find_room(life, size, std::identity()), lowest);
    occupancy.take(life, {lowest, lowest + size});
    taken.emplace_back(life, Range{lowest, lowest + size});
  }
}

TEST(Occupancy, TriesFewOffsetsHoweverManyTensorsLiveAtOnce) {
  for (const Index count : {1'000, 10'000}) {
    RandomGenerator random(2);
    Occupancy occupancy(count);
    Index tries = 0;
    Index total = 0;
    for (Index i = 0; i < count; ++i) {
      const Range life{random.between(0, count - 1), count};
      const Index offset = occupancy.find_room(life, 1, [&](Index from) { return ++tries, from; });
      ASSERT_EQ(offset, total++);
      occupancy.take(life, {offset, offset + 1});
    }
    EXPECT_LT(tries, 64 * count * 4);
  }
}

TEST(Growth, TheTextOfAWideConcatenationIsLinear) {
  const auto bytes_for = [](Index count) {
    Builder builder;
    std::vector<ValueId> pieces(count, builder.input("x", {1, 1}));
    for (ValueId& piece : pieces) piece = builder.activate(piece, Activation::relu());
    builder.output("y", builder.add(Concat{1}, pieces));
    return graph_text(builder.finish()).size();
  };
  EXPECT_LT(bytes_for(3000), 15 * bytes_for(300));
}

TEST(Growth, NestedConcatenationsLieDirectlyInTheirRoot) {
  constexpr Index kDepth = 50;
  Builder builder;
  const ValueId x = builder.input("x", {1, 1});
  ValueId all = builder.activate(x, {Activation::tanh});
  for (Index i = 1; i <= kDepth; ++i) {
    all = builder.add(Concat{1}, {all, builder.with_scalar(Binary::add, x, static_cast<float>(i))});
  }
  builder.output("y", all);
  Executor executor(lower(builder.finish(), find_provider("simd"), 1));
  const Plan& plan = executor.plan();
  EXPECT_EQ(std::ssize(plan.steps), kDepth + 1);
  for (SlotId slot = 0; slot < plan.slots.size(); ++slot)
    EXPECT_EQ(plan.slots[slot].parent.value_or(slot), plan.root(slot));
  executor.set_inputs({{{1, 1}, {0}}});
  executor.run();
  std::vector<float> expected(kDepth + 1);
  std::iota(expected.begin(), expected.end(), 0.0F);
  EXPECT_EQ(executor.outputs()[0].values, expected);
}

}  // namespace
}  // namespace ridge
