#include "kernels/ops/decomposition.h"

namespace ridge {
namespace {

template <std::size_t kFirst = 0>
Op find_held(const std::any& op) {
  using Operator = std::variant_alternative_t<kFirst, Op>;
  if constexpr (kFirst + 1 < std::variant_size_v<Op>) {
    if (op.type() != typeid(Operator)) return find_held<kFirst + 1>(op);
  }
  return std::any_cast<const Operator&>(op);
}

}  // namespace

std::optional<Composer::Id> decompose(const Op& op, Composer& composer, std::span<const Composer::Id> inputs) {
  std::vector<Term> terms;
  terms.reserve(inputs.size());
  for (const Composer::Id input : inputs) terms.emplace_back(composer, input);
  const auto own_decomposition = [&](const auto& chosen) -> std::optional<Term> {
    if constexpr (requires { chosen.decompose(terms); }) return chosen.decompose(terms);
    return std::nullopt;
  };
  const std::optional<Term> result = std::visit(own_decomposition, op);
  return result ? std::optional(result->id()) : std::nullopt;
}

Op held_operator(const std::any& op) { return find_held(op); }

}  // namespace ridge
