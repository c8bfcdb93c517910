#include "graphs/passes/real_formulas.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <utility>

#include "graphs/passes/decompose.h"

namespace ridge {

ValueId RealFormulas::wrapped(ValueId x, DataType type) {
  if (!wraps(type)) return x;
  const TypeTraits& range = traits_of(type);
  const auto period = static_cast<float>(range.highest - range.lowest + 1);
  const ValueId above =
      range.lowest == 0 ? x : builder_.with_scalar(Binary::subtract, x, static_cast<float>(range.lowest));
  return builder_.binary(Binary::subtract, x, times(apply(Unary::floor, times(above, 1 / period)), period));
}

// A product of 16-bit numbers has more digits than an f32, so each byte of y is multiplied on its own.
ValueId RealFormulas::product(ValueId x, ValueId y, DataType type) {
  if (!wraps(type) || stored_size(type) == 1) return wrapped(builder_.binary(Binary::multiply, x, y), type);
  constexpr float kByte = 256;
  const ValueId high = apply(Unary::floor, times(y, 1 / kByte));
  const ValueId low = builder_.binary(Binary::subtract, y, times(high, kByte));
  const ValueId upper = times(product(x, high, DataType::u8), kByte);
  return wrapped(builder_.binary(Binary::add, upper, builder_.binary(Binary::multiply, x, low)), type);
}

ValueId RealFormulas::quotient(ValueId x, ValueId y, DataType type) {
  ValueId whole = truncated(builder_.binary(Binary::divide, x, with_ones_for_zeros(y)));
  if (may_be_zero(y)) whole = builder_.binary(Binary::multiply, whole, is_nonzero(y));
  // Only the lowest number divided by -1 leaves the type's range.
  return traits_of(type).kind == TypeTraits::signed_integer ? wrapped(whole, type) : whole;
}

ValueId RealFormulas::remainder(const Modulo& modulo, ValueId x, ValueId y, DataType type) {
  return decompose(builder_, modulo, {x, is_integral(type) ? with_ones_for_zeros(y) : y}).value();
}

ValueId RealFormulas::cast(ValueId x, DataType from, DataType to) {
  if (!is_integral(to) || from == DataType::boolean) return x;
  if (to == DataType::boolean) return is_nonzero(x);
  if (!is_integral(from)) return wrapped(truncated(x), to);
  const bool fits = wraps(from) && wraps(to) && traits_of(to).lowest <= traits_of(from).lowest &&
                    traits_of(to).highest >= traits_of(from).highest;
  return fits ? x : wrapped(x, to);
}

ValueId RealFormulas::compare(Compare::Kind kind, ValueId x, ValueId y, DataType type) {
  if (kind == Compare::less || kind == Compare::greater_equal) std::swap(x, y);
  const auto holds_infinity = [&](ValueId value) {
    const std::optional<Constant> known = builder_.as_constant(value);
    return known && std::ranges::any_of(known->values(), [](float one) { return std::isinf(one); });
  };
  if (holds_infinity(x) || holds_infinity(y)) {  // two infinities have no difference
    for (ValueId* value : {&x, &y}) *value = builder_.activate(*value, {Activation::clamp, -FLT_MAX, FLT_MAX});
  }
  const ValueId difference = builder_.binary(Binary::subtract, x, y);
  const ValueId sign = type == DataType::boolean ? difference : apply(Unary::sign, difference);
  const bool orders = kind != Compare::equal && kind != Compare::not_equal;
  const ValueId apart = orders ? builder_.activate(sign, Activation::relu()) : apply(Unary::abs, sign);
  const bool holds_if_equal = kind == Compare::equal || kind == Compare::less_equal || kind == Compare::greater_equal;
  return holds_if_equal ? logical_not(apart) : apart;
}

ValueId RealFormulas::where(ValueId condition, ValueId if_true, ValueId if_false) {
  if (may_be_nan(if_true) || may_be_nan(if_false)) {
    // Each branch is the slope of a prelu: prelu(-1, s) is -s, and prelu(0, s) is 0 even if s is NaN.
    const ValueId first = builder_.binary(Binary::prelu, times(condition, -1), if_true);
    const ValueId second =
        builder_.binary(Binary::prelu, builder_.with_scalar(Binary::subtract, condition, 1), if_false);
    return times(builder_.binary(Binary::add, first, second), -1);
  }
  // Most formats must write such a prelu as a multiplication, which would turn an infinite mask into NaN. So wherever
  // no NaN is expected, min and max do the selecting.
  // The sign keeps the bound as large as any number in a format that writes infinity as the largest float.
  const ValueId bound =
      times(apply(Unary::sign, builder_.with_scalar(Binary::subtract, condition, 0.5F)), Activation::kUnbounded);
  const ValueId chosen = builder_.binary(Binary::min, if_true, bound);
  return builder_.binary(Binary::max, chosen, builder_.binary(Binary::min, if_false, times(bound, -1)));
}

// The least of the positions, once all but those of the extreme value have been moved past the end.
ValueId RealFormulas::position(const Reduce& extreme, ValueId x) {
  Shape line(builder_.shape(x).size(), 1);
  const Index length = line[extreme.axes.begin] = builder_.shape(x)[extreme.axes.begin];
  const ValueId positions = builder_.constant(
      Constant(line, [](Index first, std::span<float> values) { std::iota(values.begin(), values.end(), first); }));
  const ValueId gap = builder_.binary(Binary::subtract, x, builder_.add(extreme, {x}));
  const ValueId moves =
      times(apply(Unary::sign, gap), static_cast<float>(extreme.kind == Reduce::max ? -length : length));
  return builder_.add(Reduce{Reduce::min, extreme.axes}, {builder_.binary(Binary::add, moves, positions)});
}

ValueId RealFormulas::truncated(ValueId x) {
  const ValueId whole = apply(Unary::floor, apply(Unary::abs, x));
  return builder_.binary(Binary::multiply, whole, apply(Unary::sign, x));
}

ValueId RealFormulas::with_ones_for_zeros(ValueId divisor) {
  return may_be_zero(divisor) ? builder_.binary(Binary::add, divisor, logical_not(is_nonzero(divisor))) : divisor;
}

bool RealFormulas::may_be_zero(ValueId x) const {
  const std::optional<Constant>& known = builder_.graph().values[x].constant;
  return !known || std::ranges::count(known->values(), 0.0F) > 0;
}

// Whether x comes, element by element, from a function that is undefined for some inputs, such as a root.
bool RealFormulas::may_be_nan(ValueId x) const {
  constexpr std::size_t kMaxVisits = 64;
  constexpr std::array kPartial = {Unary::sqrt, Unary::reciprocal, Unary::power, Unary::log};
  std::vector<ValueId> sources = {x};
  for (std::size_t i = 0; i < std::min(sources.size(), kMaxVisits); ++i) {
    const Node* node = builder_.producer(sources[i]);
    if (node == nullptr || builder_.graph().problem(*node).macs() > 0) continue;
    const auto* unary = std::get_if<Unary>(&node->op);
    const auto* binary = std::get_if<Binary>(&node->op);
    if (unary != nullptr && std::ranges::count(kPartial, unary->kind) > 0) return true;
    if (binary != nullptr && binary->kind == Binary::divide && !builder_.graph().values[node->inputs[1]].constant) {
      return true;
    }
    std::ranges::copy(node->value_inputs(), std::back_inserter(sources));
  }
  return false;
}

}  // namespace ridge
