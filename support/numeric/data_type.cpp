#include "support/numeric/data_type.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "support/numeric/blocks.h"
#include "support/numeric/elements.h"

namespace ridge {
namespace {

// A file may hold any byte for true, which a bool cannot.
struct Truth {
  std::uint8_t byte;
};

// Drops the fraction. What does not fit 64 bits saturates, where a plain cast would be undefined.
std::int64_t whole_part(double value) {
  using Limits = std::numeric_limits<std::int64_t>;
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return Limits::max();
  return value < -0x1p63 ? Limits::min() : static_cast<std::int64_t>(value);
}

template <class To, class From>
To converted(From value) {
  if constexpr (std::is_same_v<From, Truth>) {
    return value.byte != 0 ? 1 : 0;
  } else if constexpr (std::is_class_v<From>) {
    return converted<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, Truth>) {
    return {value != 0};
  } else if constexpr (std::is_class_v<To>) {
    return To::nearest(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    const bool is_large_u64 = std::is_same_v<To, std::uint64_t> && value >= 0x1p63 && value < 0x1p64;
    return is_large_u64 ? static_cast<To>(value) : static_cast<To>(whole_part(value));
  } else {
    return static_cast<To>(value);
  }
}

template <class Stored, class Number>
void unpack(const void* bytes, std::span<Number> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    Stored stored;
    std::memcpy(&stored, static_cast<const char*>(bytes) + i * sizeof(Stored), sizeof(Stored));
    values[i] = converted<Number>(stored);
  }
}

template <class Stored, class Number>
void pack(std::span<const Number> values, void* bytes) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto stored = converted<Stored>(values[i]);
    std::memcpy(static_cast<char*>(bytes) + i * sizeof(Stored), &stored, sizeof(Stored));
  }
}

template <class Stored>
constexpr TypeTraits scalar_type(DataType type, std::string_view name, TypeTraits::Kind kind) {
  std::int64_t lowest = 0;
  std::int64_t highest = kind == TypeTraits::boolean ? 1 : 0;
  if constexpr (std::is_integral_v<Stored>) {
    highest = static_cast<std::int64_t>(std::min<std::uint64_t>(std::numeric_limits<Stored>::max(), INT64_MAX));
    lowest = std::is_signed_v<Stored> ? -highest - 1 : 0;
  }
  return {.type = type,
          .name = name,
          .kind = kind,
          .block_length = 1,
          .block_bytes = sizeof(Stored),
          .lowest = lowest,
          .highest = highest,
          .to_floats = unpack<Stored, float>,
          .from_floats = pack<Stored, float>,
          .to_integers = unpack<Stored, std::int64_t>,
          .from_integers = pack<Stored, std::int64_t>};
}

template <DataType kType>
constexpr TypeTraits block_type(std::string_view name) {
  return {.type = kType,
          .name = name,
          .kind = TypeTraits::blocks,
          .block_length = block_format(kType).length,
          .block_bytes = block_format(kType).bytes,
          .to_floats = [](const void* bytes, std::span<float> values) { dequantize_blocks(kType, bytes, values); },
          .from_floats = [](std::span<const float> values, void* bytes) { quantize_blocks(kType, values, bytes); }};
}

constexpr std::array kTypes = {
    scalar_type<float>(DataType::f32, "f32", TypeTraits::floating),
    scalar_type<Half>(DataType::f16, "f16", TypeTraits::floating),
    scalar_type<BFloat16>(DataType::bf16, "bf16", TypeTraits::floating),
    scalar_type<double>(DataType::f64, "f64", TypeTraits::floating),
    scalar_type<std::int8_t>(DataType::qint8, "int8", TypeTraits::quantized),
    scalar_type<std::int8_t>(DataType::i8, "i8", TypeTraits::signed_integer),
    scalar_type<std::uint8_t>(DataType::u8, "u8", TypeTraits::unsigned_integer),
    scalar_type<std::int16_t>(DataType::i16, "i16", TypeTraits::signed_integer),
    scalar_type<std::uint16_t>(DataType::u16, "u16", TypeTraits::unsigned_integer),
    scalar_type<std::int32_t>(DataType::i32, "i32", TypeTraits::signed_integer),
    scalar_type<std::uint32_t>(DataType::u32, "u32", TypeTraits::unsigned_integer),
    scalar_type<std::int64_t>(DataType::i64, "i64", TypeTraits::signed_integer),
    scalar_type<std::uint64_t>(DataType::u64, "u64", TypeTraits::unsigned_integer),
    scalar_type<Truth>(DataType::boolean, "bool", TypeTraits::boolean),
    block_type<DataType::q8_0>("q8_0"),
    block_type<DataType::q4_0>("q4_0"),
    block_type<DataType::q4_1>("q4_1"),
    block_type<DataType::q5_0>("q5_0"),
    block_type<DataType::q5_1>("q5_1"),
    block_type<DataType::q4_k>("q4_k"),
    block_type<DataType::q5_k>("q5_k"),
    block_type<DataType::q6_k>("q6_k"),
};
static_assert(std::ranges::is_sorted(kTypes, {}, &TypeTraits::type), "a type's number is its row");

}  // namespace

const TypeTraits& traits_of(DataType type) { return kTypes.at(static_cast<std::size_t>(type)); }

}  // namespace ridge
