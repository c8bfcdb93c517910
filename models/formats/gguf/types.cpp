#include "models/formats/gguf/types.h"

#include <algorithm>
#include <array>

namespace ridge::gguf {
namespace {

constexpr auto kTensorTypes = std::to_array<TensorType>({
    {0, "f32", 1, 4},         {1, "f16", 1, 2},         {2, "q4_0", 32, 18},      {3, "q4_1", 32, 20},
    {6, "q5_0", 32, 22},      {7, "q5_1", 32, 24},      {8, "q8_0", 32, 34},      {9, "q8_1", 32, 36},
    {10, "q2_k", 256, 84},    {11, "q3_k", 256, 110},   {12, "q4_k", 256, 144},   {13, "q5_k", 256, 176},
    {14, "q6_k", 256, 210},   {15, "q8_k", 256, 292},   {16, "iq2_xxs", 256, 66}, {17, "iq2_xs", 256, 74},
    {18, "iq3_xxs", 256, 98}, {19, "iq1_s", 256, 50},   {20, "iq4_nl", 32, 18},   {21, "iq3_s", 256, 110},
    {22, "iq2_s", 256, 82},   {23, "iq4_xs", 256, 136}, {24, "i8", 1, 1},         {25, "i16", 1, 2},
    {26, "i32", 1, 4},        {27, "i64", 1, 8},        {28, "f64", 1, 8},        {29, "iq1_m", 256, 56},
    {30, "bf16", 1, 2},       {34, "tq1_0", 256, 54},   {35, "tq2_0", 256, 66},   {39, "mxfp4", 32, 17},
    {40, "nvfp4", 64, 36},    {41, "q1_0", 128, 18},    {42, "q2_0", 64, 18},     {43, "f8_e4m3", 1, 1},
});

// By their numbers.
constexpr auto kFileTypes = std::to_array<std::string_view>({
    "f32",    "f16",     "q4_0",   "q4_1",   "",       "",          "",       "q8_0",  "q5_0",    "q5_1",    "q2_k",
    "q3_k_s", "q3_k_m",  "q3_k_l", "q4_k_s", "q4_k_m", "q5_k_s",    "q5_k_m", "q6_k",  "iq2_xxs", "iq2_xs",  "q2_k_s",
    "iq3_xs", "iq3_xxs", "iq1_s",  "iq4_nl", "iq3_s",  "iq3_m",     "iq2_s",  "iq2_m", "iq4_xs",  "iq1_m",   "bf16",
    "",       "",        "",       "tq1_0",  "tq2_0",  "mxfp4_moe", "nvfp4",  "q1_0",  "q2_0",    "f8_e4m3",
});

}  // namespace

std::optional<DataType> TensorType::own() const {
  if (!is_precision_name(name)) return std::nullopt;
  return storage_type(parse_precision(name));
}

const TensorType* find_tensor_type(std::uint32_t number) {
  const auto* found = std::ranges::find(kTensorTypes, number, &TensorType::number);
  return found != kTensorTypes.end() ? found : nullptr;
}

std::uint32_t tensor_type_number(DataType type) {
  return std::ranges::find(kTensorTypes, type_name(type), &TensorType::name)->number;
}

std::string_view file_type_name(std::int64_t number) {
  return number >= 0 && number < std::ssize(kFileTypes) ? kFileTypes.at(number) : "";
}

// The format has no name for a file that is all in one of these two.
std::uint32_t file_type_number(Precision precision) {
  if (precision == Precision::q4_k) precision = Precision::q4_k_s;
  if (precision == Precision::q5_k) precision = Precision::q5_k_s;
  return std::ranges::find(kFileTypes, precision_name(precision)) - kFileTypes.begin();
}

}  // namespace ridge::gguf
