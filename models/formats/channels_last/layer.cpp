#include "models/formats/channels_last/layer.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "support/text.h"

namespace ridge::channels_last {
namespace {

constexpr Index kMaxIntegers = Index{1} << 20;
constexpr float kLargestInteger = 0x1p40F;  // past any size, and safe to add to

}  // namespace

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
  Shape found;
  for (const float value : constant(i).values()) {
    if (value != std::floor(value)) fail("its input {} must hold integers", i);
    found.push_back(static_cast<Index>(std::clamp(value, -kLargestInteger, kLargestInteger)));
  }
  return found;
}

Index Layer::integer(std::size_t i) const {
  real(i);
  return integers(i)[0];
}

float Layer::real(std::size_t i) const {
  if (element_count(shape(i)) != 1) fail("its input {} must be one number, and is {}", i, shape_text(shape(i)));
  return constant(i).values()[0];
}

Parameters Layer::parameters(const Constant& weights) const {
  Parameters made{weights};
  if (has(2)) made.bias = constant(2);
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

}  // namespace ridge::channels_last
