#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace ridge {

// The type of a tensor's elements. `qint8` is a quantised real number: a signed byte, with a scale and a zero point
// that the tensor keeps. `i8` and `u8` are plain integers. Those from `q8_0` on are for weights, which they quantise in
// blocks; see blocks.h.
enum class DataType {
  f32,
  f16,
  bf16,
  f64,
  qint8,
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  boolean,
  q8_0,
  q4_0,
  q4_1,
  q5_0,
  q5_1,
  q4_k,
  q5_k,
  q6_k
};

// One row of the table of types.
struct TypeTraits {
  enum Kind { floating, quantized, blocks, signed_integer, unsigned_integer, boolean };

  DataType type;
  std::string_view name;
  Kind kind;
  // Elements are stored in blocks. A type whose elements share a scale has blocks of more than one.
  std::int64_t block_length;
  std::int64_t block_bytes;
  // The least and the greatest value of an integral type, as far as an int64_t reaches.
  std::int64_t lowest;
  std::int64_t highest;

  // Conversions from and to packed elements, at any alignment. Storing a number in an integer type drops its fraction
  // and keeps its low bits, a NaN becomes 0, and a boolean is true for all but 0. A u64 has its bits in an int64_t.
  // A type with blocks converts whole blocks, and only to and from floats.
  void (*to_floats)(const void* bytes, std::span<float> values);
  void (*from_floats)(std::span<const float> values, void* bytes);
  void (*to_integers)(const void* bytes, std::span<std::int64_t> values);
  void (*from_integers)(std::span<const std::int64_t> values, void* bytes);
};

const TypeTraits& traits_of(DataType type);

inline std::string_view type_name(DataType type) { return traits_of(type).name; }

// Whether it holds integers or booleans, on which arithmetic is exact. Every other type holds real numbers.
inline bool is_integral(DataType type) { return traits_of(type).kind >= TypeTraits::signed_integer; }

inline bool has_blocks(DataType type) { return traits_of(type).kind == TypeTraits::blocks; }

// The size of `count` elements in memory.
inline std::int64_t stored_size(DataType type, std::int64_t count = 1) {
  const TypeTraits& traits = traits_of(type);
  return (count + traits.block_length - 1) / traits.block_length * traits.block_bytes;
}

// The type in which operators see a tensor: f32 for any real type, however it is stored.
inline DataType logical_type(DataType type) { return is_integral(type) ? type : DataType::f32; }

}  // namespace ridge
