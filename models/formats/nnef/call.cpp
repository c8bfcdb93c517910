#include "models/formats/nnef/call.h"

#include <algorithm>

#include "support/error.h"

namespace ridge::nnef {
namespace {

Index bounded(const Term& term) { return std::clamp(term.integer(), -kMaxElements - 1, kMaxElements + 1); }

template <class Read>
auto read_argument(const Call& call, std::string_view name, const Read& read) {
  return within(name, [&] { return std::invoke(read, call.term(name)); });
}

template <class Read>
auto read_items(const Call& call, std::string_view name, const Read& read) {
  return read_argument(call, name, [&](const Term& array) {
    std::vector<decltype(read(array))> all(array.items().size());
    std::ranges::transform(array.items(), all.begin(), read);
    return all;
  });
}

}  // namespace

const Term& Call::term(std::string_view name) const { return arguments.at(std::string(name)); }

ValueId Call::typed_tensor(std::string_view name) const {
  return read_argument(*this, name, [&](const Term& value) { return network.tensor(value); });
}

std::vector<ValueId> Call::typed_tensors(std::string_view name) const {
  std::vector<ValueId> all = read_items(*this, name, [&](const Term& item) { return network.tensor(item); });
  if (all.empty()) fail("it has no input");
  return all;
}

Index Call::integer(std::string_view name) const { return read_argument(*this, name, bounded); }
Shape Call::integers(std::string_view name) const { return read_items(*this, name, bounded); }

std::array<Shape, 2> Call::pairs(std::string_view name) const {
  const auto side = [&](std::size_t which) {
    return read_items(*this, name, [&](const Term& pair) {
      if (pair.items().size() != 2) fail("{} items stand where a pair belongs", pair.items().size());
      return bounded(pair.items()[which]);
    });
  };
  return {side(0), side(1)};
}

float Call::scalar(std::string_view name) const {
  return static_cast<float>(read_argument(*this, name, &Term::scalar));
}
bool Call::logical(std::string_view name) const { return read_argument(*this, name, &Term::logical); }
std::string Call::text(std::string_view name) const { return read_argument(*this, name, &Term::text); }

PadMode Call::border() const {
  const std::string name = text("border");
  if (name == "constant" || name == "ignore") return PadMode::constant;
  if (name == "replicate") return PadMode::edge;
  if (name == "reflect") return PadMode::reflect;
  if (name != "reflect-even") fail("'{}' is not a border mode", name);
  return PadMode::symmetric;
}

Primitive single(std::function<ValueId(const Call&)> make) {
  return [make = std::move(make)](const Call& call) -> Term { return TensorId{make(call)}; };
}

ValueId combine(Builder& builder, const Op& op, std::vector<ValueId> inputs) {
  std::size_t rank = 0;
  for (const ValueId input : inputs) rank = std::max(rank, builder.shape(input).size());
  for (ValueId& input : inputs) {
    Shape shape = builder.shape(input);
    shape.resize(rank, 1);
    input = builder.reshape(input, shape);
  }
  return builder.add(op, inputs);
}

ValueId combine(Builder& builder, Binary::Kind kind, ValueId x, ValueId y) {
  return combine(builder, Binary{kind}, {x, y});
}

std::vector<ValueId> of_one_type(Builder& builder, std::vector<ValueId> tensors) {
  if (std::ranges::all_of(tensors, [&](ValueId x) { return builder.type(x) == DataType::boolean; })) return tensors;
  for (ValueId& x : tensors) x = builder.cast(x, DataType::f32);
  return tensors;
}

ValueId add_with_bias(const Call& call, const Op& op, ValueId x, Parameters parameters,
                      const std::function<ValueId(ValueId)>& finish) {
  Builder& builder = call.builder;
  if (const Term& given = call.term("bias"); given.is_number() && given.scalar() == 0) {
    return finish(builder.add(op, {x}, std::move(parameters)));
  }
  const ValueId bias = call.tensor("bias");
  const Shape shape = builder.shape(bias);
  const Index channels = weight_shape(op, builder.shape(x))[0];
  // Converters also write a plain vector.
  const bool per_channel = element_count(shape) == channels && (shape.size() < 2 || shape[1] == channels);
  const bool joins = per_channel && call.network.origin(bias) != Network::Origin::inputs;
  if (joins) parameters.bias = call.network.constant(bias);
  const ValueId y = finish(builder.add(op, {x}, std::move(parameters)));
  if (joins) return y;
  return combine(builder, Binary::add, y, per_channel ? builder.reshape(bias, {1, channels}) : bias);
}

}  // namespace ridge::nnef
