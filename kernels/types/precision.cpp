#include "kernels/types/precision.h"

#include <algorithm>
#include <array>

#include "support/text.h"

namespace ridge {
namespace {

struct Policy {
  Precision precision;
  std::string_view name;
  DataType storage;
};

constexpr auto kPolicies = std::to_array<Policy>({
    {Precision::f32, "f32", DataType::f32},
    {Precision::f16, "f16", DataType::f16},
    {Precision::bf16, "bf16", DataType::bf16},
    {Precision::int8, "int8", DataType::qint8},
    {Precision::q8_0, "q8_0", DataType::q8_0},
    {Precision::q6_k, "q6_k", DataType::q6_k},
    {Precision::q5_k_m, "q5_k_m", DataType::q5_k},
    {Precision::q5_k_s, "q5_k_s", DataType::q5_k},
    {Precision::q5_k, "q5_k", DataType::q5_k},
    {Precision::q5_1, "q5_1", DataType::q5_1},
    {Precision::q5_0, "q5_0", DataType::q5_0},
    {Precision::q4_k_m, "q4_k_m", DataType::q4_k},
    {Precision::q4_k_s, "q4_k_s", DataType::q4_k},
    {Precision::q4_k, "q4_k", DataType::q4_k},
    {Precision::q4_1, "q4_1", DataType::q4_1},
    {Precision::q4_0, "q4_0", DataType::q4_0},
});

}  // namespace

std::string_view precision_name(Precision precision) { return kPolicies.at(static_cast<int>(precision)).name; }

Precision parse_precision(std::string_view name) { return find_named(kPolicies, "precision", name).precision; }

bool is_precision_name(std::string_view name) { return std::ranges::count(kPolicies, name, &Policy::name) > 0; }

std::vector<Precision> block_precisions() {
  std::vector<Precision> all;
  for (const Policy& policy : kPolicies) {
    if (is_in_blocks(policy.precision)) all.push_back(policy.precision);
  }
  return all;
}

DataType storage_type(Precision precision) { return kPolicies.at(static_cast<int>(precision)).storage; }

Precision precision_of(DataType type) {
  const auto* found = std::ranges::find(kPolicies, type_name(type), &Policy::name);
  return found != kPolicies.end() ? found->precision : Precision::f32;
}

}  // namespace ridge
