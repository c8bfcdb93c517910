#include "models/data/seeded_inputs.h"

#include <algorithm>
#include <set>

#include "graphs/ir/decompositions.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

constexpr Index kSeededCount = 4000;

// The seeded input of a network that is `body`.
Tensor seeded_for(DataType type, const std::function<ValueId(Builder&, ValueId)>& body = {}) {
  Builder builder;
  const ValueId x = builder.input("x", {2, kSeededCount / 2}, false, type);
  builder.output("y", body ? body(builder, x) : x);
  return seeded_inputs(builder.finish())[0];
}

std::set<float> distinct_values(const Tensor& tensor) { return {tensor.values.begin(), tensor.values.end()}; }

ValueId look_up(Builder& builder, Index rows, ValueId indices) {
  return gather_at(builder, builder.constant(Constant::seeded({rows, 2}, 1, 1)), 0, indices);
}

TEST(SeededInputs, BytesSpreadTheRealValuesOverTheirRange) {
  const Tensor real = seeded_for(DataType::f32);
  EXPECT_EQ(real.values, seeded_tensor(real.shape, 0).values);
  for (const auto& [type, lowest] : {std::pair(DataType::u8, 0), std::pair(DataType::i8, -128)}) {
    std::vector<std::int64_t> expected;
    expected.reserve(real.values.size());
    for (const float x : real.values) expected.push_back(lowest + static_cast<int>((x + 1) * 128));
    const Tensor bytes = seeded_for(type);
    EXPECT_EQ(bytes.type, type);
    EXPECT_EQ(bytes.integers, expected);
  }
}

TEST(SeededInputs, BooleansAreMostlyTrue) {
  const Tensor flags = seeded_for(DataType::boolean);
  EXPECT_THAT(distinct_values(flags), ElementsAre(0, 1));
  EXPECT_GT(std::ranges::count(flags.integers, 1), kSeededCount * 3 / 4);
}

TEST(SeededInputs, WideIntegersAreSmallAndPositive) {
  EXPECT_THAT(distinct_values(seeded_for(DataType::i32)), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
}

TEST(SeededInputs, AnAttentionMaskHidesNothing) {
  const Tensor mask = seeded_for(DataType::i64, [](Builder& builder, ValueId x) {
    x = builder.cast(builder.reshape(x, {2, 1, 1, -1}), DataType::f32);
    return builder.binary(Binary::subtract, builder.scalar_like(x, 1), x);
  });
  EXPECT_THAT(distinct_values(mask), ElementsAre(1));
}

TEST(SeededInputs, IndicesCoverTheirSmallestTable) {
  for (const DataType type : {DataType::u8, DataType::i32, DataType::i64, DataType::f32}) {
    const Tensor indices = seeded_for(type, [](Builder& builder, ValueId x) {
      x = transpose(builder, builder.cast(x, DataType::i32), {1, 0});
      return builder.binary(Binary::add, look_up(builder, 5, x), look_up(builder, 300, x));
    });
    EXPECT_EQ(indices.type, type);
    EXPECT_THAT(distinct_values(indices), ElementsAre(0, 1, 2, 3, 4)) << type_name(type);
  }
}

TEST(SeededInputs, AMaskWhoseSumPicksTheLastTokenIsOnes) {
  const Tensor mask = seeded_for(DataType::i64, [](Builder& builder, ValueId x) {
    const ValueId length = reduce(builder, Reduce::sum, x, {1}, false);
    return look_up(builder, kSeededCount / 2, builder.with_scalar(Binary::subtract, length, 1));
  });
  EXPECT_THAT(distinct_values(mask), ElementsAre(1));
}

TEST(SeededInputs, IndicesStayWithinTheirType) {
  const Tensor indices = seeded_for(DataType::i8, [](Builder& builder, ValueId x) { return look_up(builder, 300, x); });
  EXPECT_EQ(std::ranges::min(indices.integers), 0);
  EXPECT_EQ(std::ranges::max(indices.integers), 127);
}

TEST(SeededInputs, WhatReachesARootThroughACastIsNotNegative) {
  const Tensor bytes = seeded_for(
      DataType::i8, [](Builder& builder, ValueId x) { return power(builder, builder.cast(x, DataType::f32), 0.5F); });
  EXPECT_THAT(bytes.integers, testing::Each(testing::Ge(0)));
}

}  // namespace
}  // namespace ridge
