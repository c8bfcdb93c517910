#pragma once

#include <optional>
#include <vector>

#include "kernels/types/constant.h"
#include "kernels/types/window.h"

namespace ridge::onnx_format {

// The element types that Ridge reads, by ONNX's numbers. The graph holds them all as f32.
enum class Type {
  f32 = 1,
  u8 = 2,
  i8 = 3,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
};

// Throws InputError for any other type.
Type element_type(Index number);
bool is_integral(Type type);
// The values of an integral type of at most 16 bits.
std::optional<Range> small_integer_range(Type type);

inline constexpr Index kMaxLiteral = 256;

// A small tensor that is known while reading: a shape, an index, a scale. Doubles hold any real size exactly.
// Unlike a tensor of the graph, it may be empty.
struct Literal {
  Shape shape;
  std::vector<double> values;

  static Literal list(const Shape& integers);
  Shape integers() const;
  Constant constant() const;
};

// A tensor in the file, as either or both. One of a type that Ridge does not read is neither.
struct StoredTensor {
  Type type = Type::f32;
  std::optional<Constant> constant;
  std::optional<Literal> literal;
};

// A literal if it is small enough, and otherwise a constant. `element` is asked for each row-major position.
StoredTensor generated(Type type, const Shape& shape, const std::function<double(Index)>& element);

}  // namespace ridge::onnx_format
