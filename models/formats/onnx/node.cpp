#include "models/formats/onnx/node.h"

#include <algorithm>

#include "graphs/passes/passes.h"
#include "support/error.h"

namespace ridge::onnx_format {

Symbol& Reading::symbol(const std::string& name) {
  if (!symbols.contains(name)) fail("no earlier layer makes the tensor '{}'", name);
  return symbols.at(name);
}

ValueId Reading::value(const std::string& name) {
  Symbol& found = symbol(name);
  if (!found.value) {
    found.value = builder.constant(found.constant ? *found.constant : found.literal.value().constant());
  }
  return *found.value;
}

bool NodeReader::has_input(std::size_t index) const {
  if (index >= input_count() || node_.inputs[index].empty()) return false;
  const std::optional<Literal>& known = symbol(index).literal;
  return !known || !known->values.empty();
}

Symbol& NodeReader::symbol(std::size_t index) const {
  if (index >= input_count()) fail("it has {} inputs, and needs more", input_count());
  return reading.symbol(node_.inputs[index]);
}

ValueId NodeReader::input(std::size_t index) const {
  symbol(index);
  return reading.value(node_.inputs[index]);
}

std::vector<ValueId> NodeReader::inputs() const {
  std::vector<ValueId> values = {input(0)};
  for (std::size_t i = 1; i < input_count(); ++i) values.push_back(input(i));
  return values;
}

Constant NodeReader::constant(std::size_t index) const {
  if (const std::optional<Constant>& stored = symbol(index).constant) return *stored;
  const ValueId value = input(index);
  Graph& graph = builder.graph();
  if (!graph.values[value].constant) graph = fold_constants(std::move(graph));
  const std::optional<Constant>& folded = graph.values[value].constant;
  if (!folded) fail("its input '{}' must be a constant", node_.inputs[index]);
  return *folded;
}

Literal NodeReader::literal(std::size_t index) const {
  if (const std::optional<Literal>& known = symbol(index).literal) return *known;
  const std::vector<float> values = constant(index).values();
  return {.values = {values.begin(), values.end()}, .integral = false};
}

const Attribute* NodeReader::attribute(const std::string& name) const {
  const auto found = node_.attributes.find(name);
  return found == node_.attributes.end() ? nullptr : &found->second;
}

Index NodeReader::integer(const std::string& name, Index fallback) const {
  const std::vector<Index> values = integers(name);
  return values.empty() ? fallback : values[0];
}

float NodeReader::real(const std::string& name, float fallback) const {
  const Attribute* found = attribute(name);
  return found == nullptr || found->numbers.values.empty() ? fallback : static_cast<float>(found->numbers.values[0]);
}

std::string NodeReader::text(const std::string& name, const std::string& fallback) const {
  const Attribute* found = attribute(name);
  return found != nullptr ? found->text : fallback;
}

std::vector<Index> NodeReader::integers(const std::string& name, std::vector<Index> fallback) const {
  const Attribute* found = attribute(name);
  return found != nullptr ? found->numbers.integers() : std::move(fallback);
}

Literal NodeReader::setting(const std::string& name, std::size_t index) const {
  if (const Attribute* found = attribute(name)) return found->numbers;
  return has_input(index) ? literal(index) : Literal{};
}

Index resolve_axis(Index axis, Index rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for {} axes", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Slice resolve_slice(Index axis, Index size, Index start, Index end, Index step) {
  if (step == 0) fail("its step is 0");
  const auto within_axis = [&](Index position, Index low, Index high) {
    return std::max(std::min(position < 0 ? position + size : position, high), low);
  };
  const Index begin = within_axis(start, 0, step > 0 ? size : size - 1);
  const Index distance = step > 0 ? within_axis(end, 0, size) - begin : begin - within_axis(end, -1, size - 1);
  return {axis, begin, divide_up(std::max(distance, Index{0}), std::abs(step)), step};
}

}  // namespace ridge::onnx_format
