#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "kernels/types/constant.h"
#include "kernels/types/window.h"

namespace ridge::onnx_format {

// From and to ONNX's numbers for element types. The first throws InputError for a type that Ridge does not read.
DataType element_type(Index number);
int onnx_type_number(DataType type);

// The values of an integral type of at most 16 bits, all of which an f32 holds exactly.
std::optional<Range> small_integer_range(DataType type);

// Holds every f64 and every 64-bit integer, signed or not.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

inline constexpr Index kMaxLiteral = 256;

// A small tensor that is known while reading: a shape, an index, a scale. Unlike a tensor of the graph, it may be
// empty.
struct Literal {
  Shape shape;
  std::vector<Exact> values;

  static Literal list(const Shape& integers);
  static Literal of(const Constant& constant);
  // As sizes, axes or indices. One that is far past any size is clamped.
  Shape integers() const;
  std::vector<double> reals() const { return {values.begin(), values.end()}; }
  Constant constant(DataType type) const;
};

// A tensor in the file, as either or both. One of a type that Ridge does not read is neither.
struct StoredTensor {
  DataType type = DataType::f32;
  std::optional<Constant> constant;
  std::optional<Literal> literal;
  std::optional<Index> unsupported_type;  // ONNX's number, which is an error only if something reads the tensor

  // Without values.
  static StoredTensor of_type(Index number);
};

// A literal if it is small enough, and otherwise a constant. `element` is asked for each row-major position, and gives
// a value of the type.
StoredTensor generated(DataType type, const Shape& shape, const std::function<Exact(Index)>& element);

// The literal in another type: an integer drops its fraction and wraps around, and any real type but f64 is held as
// f32. Empty if an integer passes the range of i64, where its low bits may be lost already.
std::optional<StoredTensor> converted(Literal literal, DataType type);

}  // namespace ridge::onnx_format
