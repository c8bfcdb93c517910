#pragma once

#include <cstdint>

// Eigen picks its vector instructions at compile time, so routines.cpp is built once for each instruction set, each
// into a shared library that exports one table. No inline function built for AVX2 can then reach other code.
namespace ridge::eigen {

// A row-major matrix with `stride` floats between rows. Pixels are rows, and channels are columns.
struct Matrix {
  float* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t stride = 0;
};

// An operand of a product.
struct Factor {
  Matrix stored;
  bool transposed = false;
};

struct Routines {
  const char* version;
  const char* instruction_set;
  // result += left * right
  void (*add_matmul)(const Factor& left, const Factor& right, const Matrix& result);
  // Each row of the result becomes `row`, plus the same row of `addend` if that has data.
  void (*start_rows)(const float* row, const Matrix& addend, const Matrix& result);
  // result += source, with each column times its factor
  void (*add_scaled)(const Matrix& source, const float* factors, const Matrix& result);
  void (*add)(const Matrix& source, const Matrix& result);
  void (*keep_larger)(const Matrix& source, const Matrix& result);
  void (*scale)(float factor, const Matrix& result);
  void (*clamp)(float low, float high, const Matrix& result);
};

[[gnu::visibility("default")]] const Routines& baseline_routines();
[[gnu::visibility("default")]] const Routines& avx2_routines();
[[gnu::visibility("default")]] const Routines& avx512_routines();

}  // namespace ridge::eigen
