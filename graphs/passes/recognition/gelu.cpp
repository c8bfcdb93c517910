#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "graphs/passes/passes.h"
#include "graphs/passes/recognition/matching.h"
#include "support/numeric/elements.h"

namespace ridge {
namespace {

// Exporters order and group the factors of a gelu in many ways. Multiplied out, each is 0.5 x + 0.5 x s, where s is
// the erf or the tanh of a polynomial in x. The constants must be positive, so that no terms cancel: a sum that cancels
// would be another function of an infinite x.
class GeluExpression {
 public:
  explicit GeluExpression(const Matcher& matcher) : matcher_(matcher) {}

  std::optional<Replacement> match(const Node& last) {
    constexpr double kF32Rounding = 1e-6;  // of a few constants, multiplied together
    constexpr double kF16Rounding = 0x1p-11;
    const Polynomial whole = expand(&last);
    if (failed_ || !x_ || !is_close(whole, {{{1, 0}, 0.5}, {{1, 1}, 0.5}}, kF32Rounding)) return std::nullopt;
    const bool exact = has_kind<Unary>(sigmoid_, Unary::erf);
    const double slope = exact ? 1 / std::numbers::sqrt2 : std::sqrt(2 / std::numbers::pi);
    Polynomial wanted = {{{1, 0}, slope}};
    if (!exact) wanted[{3, 0}] = 0.044715 * slope;
    if (!is_close(argument_, wanted, all_f16_ ? kF16Rounding : kF32Rounding)) return std::nullopt;
    return Replacement{sigmoid_->name, Unary{exact ? Unary::gelu : Unary::gelu_tanh}, {*x_}};
  }

 private:
  using Powers = std::array<int, 2>;  // of x and of s
  using Polynomial = std::map<Powers, double>;

  static bool is_close(const Polynomial& actual, const Polynomial& wanted, double tolerance) {
    return std::ranges::equal(actual, wanted, [&](const auto& term, const auto& other) {
      return term.first == other.first && std::abs(term.second / other.second - 1) <= tolerance;
    });
  }

  Polynomial give_up() {
    failed_ = true;
    return {};
  }

  Polynomial constant(float value, double coefficient) {
    if (value <= 0) return give_up();
    all_f16_ = all_f16_ && static_cast<float>(Half::nearest(value)) == value;
    return {{{0, 0}, coefficient}};
  }

  // Only x has several readers.
  Polynomial operand(ValueId value) {
    if (const std::optional<float> scalar = matcher_.scalar(value)) return constant(*scalar, *scalar);
    if (matcher_.readers(value) == 1) return expand(matcher_.producer(value));
    if (x_.value_or(value) != value) return give_up();
    x_ = value;
    return {{{1, 0}, 1.0}};
  }

  Polynomial product(const Polynomial& left, const Polynomial& right) {
    Polynomial result;
    for (const auto& [own, factor] : left) {
      for (const auto& [other, coefficient] : right) {
        const Powers powers = {own[0] + other[0], own[1] + other[1]};
        if (powers[0] > 3 || powers[1] > 1) return give_up();
        result[powers] += factor * coefficient;
      }
    }
    return result;
  }

  Polynomial expand(const Node* node) {
    constexpr int kMaxNodes = 12;  // the longest usual form has nine
    if (failed_ || ++nodes_ > kMaxNodes) return give_up();
    if (has_kind<Binary>(node, Binary::add)) {
      Polynomial sum = operand(node->inputs[0]);
      for (const auto& [powers, coefficient] : operand(node->inputs[1])) sum[powers] += coefficient;
      return sum;
    }
    if (has_kind<Binary>(node, Binary::multiply)) return product(operand(node->inputs[0]), operand(node->inputs[1]));
    if (const auto division = matcher_.with_scalar(node, Binary::divide)) {
      return product(operand(division->tensor), constant(division->scalar, 1.0 / division->scalar));
    }
    if (const auto* unary = operator_of<Unary>(node);
        unary != nullptr && unary->kind == Unary::power && (unary->a == 2 || unary->a == 3)) {
      const Polynomial base = operand(node->inputs[0]);
      return unary->a == 2 ? product(base, base) : product(product(base, base), base);
    }
    const bool is_sigmoid = has_kind<Unary>(node, Unary::erf) || has_kind<Activation>(node, Activation::tanh);
    if (!is_sigmoid || sigmoid_ != nullptr) return give_up();
    sigmoid_ = node;
    argument_ = operand(node->inputs[0]);
    return {{{0, 1}, 1.0}};
  }

  const Matcher& matcher_;
  std::optional<ValueId> x_;
  const Node* sigmoid_ = nullptr;  // the node that makes s
  Polynomial argument_;            // what that reads
  int nodes_ = 0;
  bool all_f16_ = true;  // whether the file may have stored the constants as f16
  bool failed_ = false;
};

}  // namespace

Graph recognise_gelu(Graph graph) {
  return replace_patterns(std::move(graph),
                          [](const Matcher& matcher, const Node& last) { return GeluExpression(matcher).match(last); });
}

}  // namespace ridge
