#include "models/data/seeded_inputs.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "graphs/ir/decompositions.h"
#include "kernels/core/loops.h"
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

TEST(SeededInputs, AMaskOfSomethingOtherThanAttentionHidesNothing) {
  const Tensor mask = seeded_for(DataType::i64, [](Builder& builder, ValueId x) {
    x = builder.cast(builder.reshape(x, {2, 1, 1, -1}), DataType::f32);
    return builder.binary(Binary::subtract, builder.scalar_like(x, 1), x);
  });
  EXPECT_THAT(distinct_values(mask), ElementsAre(1));
}

using MaskTerms = std::function<ValueId(Builder&, ValueId)>;

// For two items of 16 tokens. `terms` gets the mask as [2, 1, 1, 16], and gives what is added to the scores.
std::string seeded_mask(DataType type, const MaskTerms& terms, bool whole = false) {
  Builder builder;
  const ValueId x = builder.input("x", {2, 1, 16, 16});
  const ValueId added = terms(builder, builder.reshape(builder.input("m", {2, 16}, false, type), {2, 1, 1, 16}));
  builder.output("y", whole ? builder.add(Attention(), {x, x, x, added})
                            : builder.add(Softmax{3}, {builder.binary(Binary::add, x, added)}));
  const Graph graph = builder.finish();
  EXPECT_NE(seeding_revision(graph), "");
  const Tensor mask = seeded_inputs(graph)[1];
  EXPECT_EQ(mask.type, type);
  std::string digits;
  for (const float value : mask.values) digits += std::to_string(std::lround(value));
  return digits;
}

ValueId penalty_where(Builder& builder, ValueId condition, bool hides) {
  const auto number = [&](bool hidden) { return builder.constant(Constant::filled({}, hidden ? -HUGE_VALF : 0)); };
  return select(builder, condition, number(hides), number(!hides));
}

TEST(SeededInputs, AnAttentionMaskIsOnesAndThenPadding) {
  const MaskTerms by_arithmetic = [](Builder& builder, ValueId mask) {
    mask = builder.cast(mask, DataType::f32);
    return builder.with_scalar(Binary::multiply, builder.binary(Binary::subtract, builder.scalar_like(mask, 1), mask),
                               -10000);
  };
  const MaskTerms by_choice = [](Builder& builder, ValueId mask) { return penalty_where(builder, mask, false); };
  for (const DataType type : {DataType::i64, DataType::boolean, DataType::f32}) {
    EXPECT_EQ(seeded_mask(type, by_arithmetic), "11111111111111001111111111111110") << type_name(type);
    EXPECT_EQ(seeded_mask(type, by_choice, true), "11111111111111001111111111111110") << type_name(type);
  }
}

TEST(SeededInputs, AMaskIsKnownThroughTheCountOfItsOnes) {
  const MaskTerms by_length = [](Builder& builder, ValueId mask) {
    const ValueId is_one = builder.compare(Compare::equal, mask, builder.scalar_like(mask, 1));
    const ValueId length = reduce(builder, Reduce::sum, builder.cast(is_one, DataType::i64), {3}, true);
    const ValueId keys = builder.constant(Constant::indices(natural_order(16)).reshaped({1, 1, 1, 16}));
    return penalty_where(builder, builder.compare(Compare::less, keys, length), false);
  };
  EXPECT_EQ(seeded_mask(DataType::i64, by_length, true), "11111111111111001111111111111110");
}

TEST(SeededInputs, NoRowIsWhollyMasked) {
  const MaskTerms marks_padding = [](Builder& builder, ValueId mask) { return penalty_where(builder, mask, true); };
  EXPECT_EQ(seeded_mask(DataType::boolean, marks_padding), "00000000000000110000000000000001");
  const MaskTerms hides_queries = [](Builder& builder, ValueId mask) {
    return penalty_where(builder, builder.binary(Binary::multiply, mask, builder.reshape(mask, {2, 1, 16, 1})), false);
  };
  EXPECT_EQ(seeded_mask(DataType::i64, hides_queries), std::string(32, '1'));
}

TEST(SeededInputs, PositionsCountTheTokensWithinTheirTable) {
  Builder builder;
  builder.output("y", look_up(builder, 3, builder.input("position_ids", {2, 4}, false, DataType::i64)));
  EXPECT_THAT(seeded_inputs(builder.finish())[0].integers, ElementsAre(0, 1, 2, 0, 0, 1, 2, 0));
}

TEST(SeededInputs, IndicesCoverTheirTableThroughOffsetsChoicesAndTuples) {
  const Tensor shifted = seeded_for(DataType::i64, [](Builder& builder, ValueId x) {
    const ValueId negative = builder.compare(Compare::less, x, builder.scalar_like(x, 0));
    x = select(builder, negative, builder.with_scalar(Binary::add, x, 5), x);
    return look_up(builder, 5, builder.with_scalar(Binary::add, x, 2));
  });
  EXPECT_THAT(distinct_values(shifted), ElementsAre(0, 1, 2));
  const Tensor tuples = seeded_for(DataType::i64, [](Builder& builder, ValueId x) {
    return gather_rows(builder, builder.constant(Constant::seeded({9, 4}, 1, 1)), builder.reshape(x, {-1, 2}));
  });
  EXPECT_THAT(distinct_values(tuples), ElementsAre(0, 1, 2, 3));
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
