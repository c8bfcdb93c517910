#include "support/numeric/data_type.h"

#include <cmath>
#include <limits>

#include "support/numeric/tensor.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

using Integers = std::vector<std::int64_t>;
using Limits = std::numeric_limits<std::int64_t>;

Tensor reals(const std::vector<float>& values) { return {{std::ssize(values)}, values}; }
Tensor integers(DataType type, const Integers& values) {
  return Tensor::of_integers({std::ssize(values)}, type, values);
}

TEST(DataTypes, HaveTheirNamesSizesAndKinds) {
  const std::vector<std::tuple<DataType, std::string, Index, bool>> rows = {
      {DataType::f32, "f32", 4, false}, {DataType::f16, "f16", 2, false},    {DataType::bf16, "bf16", 2, false},
      {DataType::f64, "f64", 8, false}, {DataType::qint8, "int8", 1, false}, {DataType::i8, "i8", 1, true},
      {DataType::u8, "u8", 1, true},    {DataType::i16, "i16", 2, true},     {DataType::u16, "u16", 2, true},
      {DataType::i32, "i32", 4, true},  {DataType::u32, "u32", 4, true},     {DataType::i64, "i64", 8, true},
      {DataType::u64, "u64", 8, true},  {DataType::boolean, "bool", 1, true}};
  for (const auto& [type, name, bytes, integral] : rows) {
    EXPECT_EQ(type_name(type), name);
    EXPECT_EQ(stored_size(type, 3), 3 * bytes) << name;
    EXPECT_EQ(is_integral(type), integral) << name;
    EXPECT_EQ(logical_type(type), integral ? type : DataType::f32) << name;
  }
}

TEST(DataTypes, IntegralOnesKnowTheirRange) {
  const auto range = [](DataType type) { return Integers{traits_of(type).lowest, traits_of(type).highest}; };
  EXPECT_THAT(range(DataType::boolean), ElementsAre(0, 1));
  EXPECT_THAT(range(DataType::i8), ElementsAre(-128, 127));
  EXPECT_THAT(range(DataType::u16), ElementsAre(0, 65535));
  EXPECT_THAT(range(DataType::i64), ElementsAre(Limits::min(), Limits::max()));
  EXPECT_THAT(range(DataType::u64), ElementsAre(0, Limits::max()));
}

TEST(DataTypes, IntegersKeepTheirLowBits) {
  const Tensor wide = integers(DataType::i64, {256, 300, -1, -200, (Index{1} << 32) + 5});
  EXPECT_THAT(wide.as(DataType::u8).integers, ElementsAre(0, 44, 255, 56, 5));
  EXPECT_THAT(wide.as(DataType::i8).integers, ElementsAre(0, 44, -1, 56, 5));
  EXPECT_THAT(wide.as(DataType::u16).integers, ElementsAre(256, 300, 65535, 65336, 5));
  EXPECT_THAT(wide.as(DataType::i32).integers, ElementsAre(256, 300, -1, -200, 5));
  EXPECT_THAT(wide.as(DataType::u8).values, ElementsAre(0, 44, 255, 56, 5));
}

TEST(DataTypes, LargeIntegersAreExactBesideTheirRoundedValues) {
  const Tensor large = integers(DataType::i32, {16'777'217, -2'147'483'647});
  EXPECT_THAT(large.as(DataType::i64).integers, ElementsAre(16'777'217, -2'147'483'647));
  EXPECT_THAT(large.values, ElementsAre(0x1p24F, -0x1p31F));
  EXPECT_THAT(integers(DataType::u64, {-1}).values, ElementsAre(0x1p64F));
  EXPECT_THAT(reals({0x1p63F}).as(DataType::u64).integers, ElementsAre(Limits::min()));
}

TEST(DataTypes, RealsLoseTheirFractionAndNaNBecomesZero) {
  EXPECT_THAT(reals({2.9F, -2.9F, NAN}).as(DataType::i32).integers, ElementsAre(2, -2, 0));
  EXPECT_THAT(reals({HUGE_VALF, -1e30F}).as(DataType::i64).integers, ElementsAre(Limits::max(), Limits::min()));
}

TEST(DataTypes, BooleansAreTrueForAllButZero) {
  EXPECT_THAT(reals({0, -0.0F, 0.25F, -3}).as(DataType::boolean).integers, ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(integers(DataType::i64, {0, 256}).as(DataType::boolean).integers, ElementsAre(0, 1));
  EXPECT_THAT(Tensor::unpack({2}, DataType::boolean, "\0\x7F").integers, ElementsAre(0, 1));
}

TEST(DataTypes, ShortFloatsRoundToNearestWithTiesToEven) {
  EXPECT_THAT(reals({2049, 2051, 65520}).as(DataType::f16).values, ElementsAre(2048, 2052, HUGE_VALF));
  EXPECT_THAT(reals({257, 259, 0x1p100F}).as(DataType::bf16).values, ElementsAre(256, 260, 0x1p100F));
  EXPECT_THAT(reals({0.1F}).as(DataType::f64).values, ElementsAre(0.1F));
  EXPECT_TRUE(integers(DataType::i32, {1}).as(DataType::f16).integers.empty());
}

}  // namespace
}  // namespace ridge
