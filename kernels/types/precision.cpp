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

constexpr std::array<Policy, 4> kPolicies = {{{Precision::f32, "f32", DataType::f32},
                                              {Precision::f16, "f16", DataType::f16},
                                              {Precision::bf16, "bf16", DataType::bf16},
                                              {Precision::int8, "int8", DataType::qint8}}};

}  // namespace

std::string_view precision_name(Precision precision) { return kPolicies.at(static_cast<int>(precision)).name; }

Precision parse_precision(std::string_view name) { return find_named(kPolicies, "precision", name).precision; }

DataType storage_type(Precision precision) { return kPolicies.at(static_cast<int>(precision)).storage; }

Precision precision_of(DataType type) {
  const auto* found = std::ranges::find(kPolicies, type, &Policy::storage);
  return found != kPolicies.end() ? found->precision : Precision::f32;
}

}  // namespace ridge
