#include "models/formats/channels_last/layer.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "support/text.h"

namespace ridge::channels_last {
namespace {

constexpr Index kMaxIntegers = Index{1} << 20;
constexpr Index kLargestInteger = Index{1} << 40;  // past any size, and safe to add to

}  // namespace

Constant filled_with(const Shape& shape, const Tensor& value) {
  check_shape(shape);
  if (element_count(shape) > kMaxFilledElements) fail("it passes the limit of {} values", kMaxFilledElements);
  return is_integral(value.type) ? Constant::filled(shape, value.type, value.integers[0])
                                 : Constant::filled(shape, value.values[0]);
}

std::pair<Index, Index> integer_limits(DataType type) {
  if (type == DataType::boolean) return {0, 1};
  const bool is_signed = traits_of(type).kind == TypeTraits::signed_integer;
  const Index bits = std::min<Index>(8 * stored_size(type) - (is_signed ? 1 : 0), 63);
  const Index highest = INT64_MAX >> (63 - bits);
  return {is_signed ? -highest - 1 : 0, highest};
}

Operand Layer::input(std::size_t i) const {
  if (!has(i)) fail("its input {} is missing or empty", i);
  inputs_reached = std::max(inputs_reached, i + 1);
  return inputs[i].value();
}

std::vector<Operand> Layer::present(std::size_t first, std::size_t end) const {
  std::vector<Operand> found;
  for (std::size_t i = first; i < end; ++i) {
    if (has(i)) found.push_back(input(i));
  }
  if (found.empty()) fail("it has no input");
  return found;
}

Constant Layer::constant(std::size_t i) const {
  const std::optional<Constant> known = builder.as_constant(in_file_order(i));
  if (!known) fail("its input {} must be a constant", i);
  return *known;
}

Shape Layer::integers(std::size_t i) const {
  if (!has(i)) return {};
  if (element_count(shape(i)) > kMaxIntegers) fail("its input {} passes the limit of {} indices", i, kMaxIntegers);
  const Tensor given = constant(i).tensor();
  if (std::ranges::any_of(given.values, [](float value) { return value != std::floor(value); })) {
    fail("its input {} must hold integers", i);
  }
  Shape found = given.as(DataType::i64).integers;
  for (Index& value : found) value = std::clamp(value, -kLargestInteger, kLargestInteger);
  return found;
}

Tensor Layer::scalar(std::size_t i) const {
  if (element_count(shape(i)) != 1) fail("its input {} must be one number, and is {}", i, shape_text(shape(i)));
  return constant(i).tensor();
}

Index Layer::integer(std::size_t i) const {
  scalar(i);
  return integers(i)[0];
}

Parameters Layer::parameters(const Constant& weights) const {
  Parameters made{weights};
  // A converter may leave the int32 bias of a quantised layer without a scale, where it is all zeros.
  if (has(2)) made.bias = builder.as_constant(builder.cast(in_file_order(2), DataType::f32));
  if (has(2) && !made.bias) fail("its input 2 must be a constant");
  const std::optional<Quantization>& stored = builder.graph().values[input(1).value].quantization;
  if (stored && (stored->scales.size() == 1 || std::ssize(stored->scales) == weights.shape()[0])) {
    made.quantization = stored;
  }
  return made;
}

void Layer::refuse_unread() const {
  for (const std::vector<std::string>& names :
       {keys_of(settings.integers), keys_of(settings.reals), keys_of(settings.lists), keys_of(settings.words),
        std::vector(settings.others.begin(), settings.others.end())}) {
    for (const std::string& name : names) {
      if (!settings.asked_for.contains(name)) fail("its attribute '{}' is not supported", printable(name));
    }
  }
  for (std::size_t i = inputs_reached; i < inputs.size(); ++i) {
    if (has(i)) fail("its input {} is not supported", i);
  }
}

OneResult in_f32(OneResult function, std::vector<std::size_t> inputs) {
  return [function = std::move(function), inputs = std::move(inputs)](Layer& layer) {
    Builder& builder = layer.builder;
    bool has_integers = false;
    for (const std::size_t i : inputs) {
      if (!layer.has(i) || !is_integral(layer.type(i))) continue;
      if (stored_size(layer.type(i)) > 2) {
        fail("its input {} is {}, and it is supported only on real numbers and integers of at most 16 bits", i,
             type_name(layer.type(i)));
      }
      Operand real = layer.input(i);
      real.value = builder.cast(real.value, DataType::f32);
      layer.inputs[i] = real;
      has_integers = true;
    }
    const Operand result = function(layer);
    if (!has_integers || !is_integral(layer.result_type())) return result;
    // Halves round away from zero, as in LiteRT's kernels.
    const ValueId half = builder.with_scalar(Binary::multiply, builder.add(Unary{Unary::sign}, {result.value}), 0.5F);
    return result.with(builder.cast(builder.binary(Binary::add, result.value, half), layer.result_type()));
  };
}

}  // namespace ridge::channels_last
