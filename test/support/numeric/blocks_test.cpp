#include "support/numeric/blocks.h"

#include <cmath>
#include <cstring>

#include "support/numeric/tensor.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

float half_at(const std::uint8_t* bytes) {
  return static_cast<float>(Half{static_cast<std::uint16_t>(bytes[0] | bytes[1] << 8)});
}

// Element i of a block, straight from the format's description.
float element_of(DataType type, const std::uint8_t* b, int i) {
  using enum DataType;
  const auto nibble = [&](int offset) { return b[offset + i % 16] >> i / 16 * 4 & 15; };
  const auto fifth = [&](int offset) { return (b[offset + i / 8] >> i % 8 & 1) << 4; };
  const auto scaled = [&](int integer) { return half_at(b) * static_cast<float>(integer); };
  if (type == q8_0) return scaled(static_cast<std::int8_t>(b[2 + i]));
  if (type == q4_0) return scaled(nibble(2) - 8);
  if (type == q4_1) return scaled(nibble(4)) + half_at(b + 2);
  if (type == q5_0) return scaled(nibble(6) + fifth(2) - 16);
  if (type == q5_1) return scaled(nibble(8) + fifth(4)) + half_at(b + 2);
  if (type == q6_k) {
    const int low = b[i / 128 * 64 + i % 64] >> i % 128 / 64 * 4 & 15;
    const int high = b[128 + i / 128 * 32 + i % 32] >> i % 128 / 32 * 2 & 3;
    return half_at(b + 208) * static_cast<float>(static_cast<std::int8_t>(b[192 + i / 16]) * (low + 16 * high - 32));
  }
  const int group = i / 32;
  const std::uint8_t* packed = b + 4;
  const int scale = group < 4 ? packed[group] & 63 : (packed[group + 4] & 15) | packed[group - 4] >> 6 << 4;
  const int minimum = group < 4 ? packed[group + 4] & 63 : packed[group + 4] >> 4 | packed[group] >> 6 << 4;
  const int low = b[(type == q4_k ? 16 : 48) + group / 2 * 32 + i % 32] >> group % 2 * 4 & 15;
  const int high = type == q4_k ? 0 : b[16 + i % 32] >> group & 1;
  return scaled(scale * (low + 16 * high)) - half_at(b + 2) * static_cast<float>(minimum);
}

class Blocks : public testing::TestWithParam<DataType> {
 protected:
  const BlockFormat format_ = block_format(GetParam());

  std::vector<float> rounded(const std::vector<float>& values) const {
    std::vector<std::byte> bytes(stored_size(GetParam(), std::ssize(values)));
    traits_of(GetParam()).from_floats(values, bytes.data());
    return Tensor::unpack({std::ssize(values)}, GetParam(), bytes.data()).values;
  }
};

TEST_P(Blocks, AreReadAsTheFormatDescribesAndWrittenBackAlike) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    std::vector<std::uint8_t> bytes;
    for (const float value : seeded_tensor({format_.bytes}, seed).values)
      bytes.push_back(static_cast<std::uint8_t>(128 + 128 * value));
    for (const int scale : GetParam() == DataType::q6_k ? std::vector{209} : std::vector{1, 3})
      bytes[scale] &= 0xbf;  // finite
    std::vector<float> values(format_.length);
    dequantize_blocks(GetParam(), bytes.data(), values);
    for (int i = 0; i < format_.length; ++i) {
      const float expected = element_of(GetParam(), bytes.data(), i);
      ASSERT_NEAR(values[i], expected, 1e-5 * (1 + std::abs(expected))) << "element " << i;
    }
    Block block{};
    read_block(GetParam(), bytes.data(), block);
    std::vector<std::uint8_t> written(bytes.size());
    write_block(GetParam(), block, written.data());
    ASSERT_EQ(written, bytes);
  }
}

TEST_P(Blocks, LoseNoMoreThanEvenStepsWould) {
  for (const float centre : {0.0F, 0.3F}) {
    std::vector<float> values = seeded_tensor({4096}, 3).values;
    for (float& value : values) value += centre;
    double squares = 0;
    for (std::size_t i = 0; const float value : rounded(values)) squares += std::pow(value - values[i++], 2);
    const double step = 2 * (1 + (format_.has_minimum ? 0 : centre)) / ((1 << format_.bits) - 1);
    EXPECT_LT(std::sqrt(squares / 4096), 1.05 * step / std::sqrt(12)) << centre;
  }
}

TEST_P(Blocks, KeepZerosAndEqualValues) {
  for (const float value : {0.0F, 0.5F, -3.0F}) {
    EXPECT_THAT(rounded(std::vector(256, value)), testing::Each(testing::FloatNear(value, 2e-3F * std::abs(value))));
  }
}

INSTANTIATE_TEST_SUITE_P(All, Blocks,
                         testing::Values(DataType::q8_0, DataType::q4_0, DataType::q4_1, DataType::q5_0, DataType::q5_1,
                                         DataType::q4_k, DataType::q5_k, DataType::q6_k),
                         [](const auto& test) { return std::string(type_name(test.param)); });

}  // namespace
}  // namespace ridge
