// ONNX's Cast and CastLike. Every real tensor of a graph is f32, so a cast between real types usually adds no node.
#include "models/formats/onnx/node.h"

namespace ridge::onnx_format {
namespace {

// The first input, with the rounding that an earlier cast left out. Layers that work in f16 need none, since the run's
// precision does it, but a cast that comes next must see it.
Symbol rounded_input(const NodeReader& node) {
  const Symbol& given = node.symbol();
  if (!given.unrounded) return given;
  if (given.literal) {
    if (given.literal->values.empty()) return given;
    const Tensor rounded = given.literal->constant(given.type).tensor().as(given.type);
    return {{.type = given.type, .literal = Literal::of(Constant(rounded))}};
  }
  return node.reading.rounds_casts ? Symbol::of(node.builder.cast(node.input(), given.type), given.type) : given;
}

Symbol in_type(Reading& reading, Symbol x, DataType type) {
  if (std::optional<StoredTensor> known = x.literal ? converted(*x.literal, type) : std::nullopt) {
    return {std::move(*known)};
  }
  if (is_integral(type)) return Symbol::of(reading.builder.cast(reading.value(x), type), type);
  if (is_integral(x.type)) return Symbol::of(reading.f32_value(x), type);
  x.type = type;
  return x;
}

Symbols cast_to(const NodeReader& node, DataType type) {
  if (node.symbol().type == type) return {node.symbol()};
  Symbol result = in_type(node.reading, rounded_input(node), type);
  result.unrounded = type == DataType::f16 || type == DataType::bf16;
  return {result};
}

}  // namespace

OperatorTable cast_operators() {
  return {
      {"Cast", [](const NodeReader& node) { return cast_to(node, element_type(node.integer("to", 0))); }},
      {"CastLike", [](const NodeReader& node) { return cast_to(node, node.symbol(1).type); }},
  };
}

}  // namespace ridge::onnx_format
