#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "kernels/types/precision.h"

// The numbers by which GGUF names things.
namespace ridge::gguf {

inline constexpr std::string_view kMagic = "GGUF";
inline constexpr std::uint32_t kVersion = 3;
inline constexpr std::int64_t kUsualAlignment = 32;

enum class ValueType : std::uint32_t { u8, i8, u16, i16, u32, i32, f32, boolean, string, array, u64, i64, f64 };

struct TensorType {
  std::uint32_t number;
  std::string_view name;
  std::int64_t block_length;
  std::int64_t block_bytes;

  // Empty for one that Ridge does not read.
  std::optional<DataType> own() const;
};

// Null for a number that is unknown.
const TensorType* find_tensor_type(std::uint32_t number);
std::uint32_t tensor_type_number(DataType type);

// The values of general.file_type. The name is empty for one that is unknown.
std::string_view file_type_name(std::int64_t number);
std::uint32_t file_type_number(Precision precision);

}  // namespace ridge::gguf
