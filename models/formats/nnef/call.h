#pragma once

#include <functional>
#include <map>

#include "graphs/ir/decompositions.h"
#include "models/formats/nnef/network.h"

namespace ridge::nnef {

using Names = std::map<std::string, Term, std::less<>>;

// An operation's arguments, by the names of its parameters. One of the wrong type throws InputError.
struct Call {
  Network& network;
  Names arguments;
  std::string generic_type;
  Builder& builder = network.builder;

  const Term& term(std::string_view name) const;
  // As real numbers, so that a logical tensor gives 0 and 1.
  ValueId tensor(std::string_view name) const { return builder.cast(typed_tensor(name), DataType::f32); }
  // These two leave a logical tensor boolean.
  ValueId typed_tensor(std::string_view name) const;
  std::vector<ValueId> typed_tensors(std::string_view name) const;
  // Integers far past any tensor's size are clamped, so that the product of two cannot overflow.
  Index integer(std::string_view name) const;
  Shape integers(std::string_view name) const;
  // The first and the second of each pair.
  std::array<Shape, 2> pairs(std::string_view name) const;
  float scalar(std::string_view name) const;
  bool logical(std::string_view name) const;
  std::string text(std::string_view name) const;

  // The mode that `border` names. 'ignore' is constant.
  PadMode border() const;
};

// An operation that Ridge writes with its own operators. Its signature is in library.cpp.
using Primitive = std::function<Term(const Call&)>;
using Primitives = std::map<std::string_view, Primitive>;

// For the usual operation, which makes one tensor.
Primitive single(std::function<ValueId(const Call&)> make);

Primitives arithmetic_primitives();
Primitives logical_primitives();
Primitives movement_primitives();
Primitives window_primitives();

// NNEF lines up the first axes of its tensors, where NumPy lines up the last.
ValueId combine(Builder& builder, const Op& op, std::vector<ValueId> inputs);
ValueId combine(Builder& builder, Binary::Kind kind, ValueId x, ValueId y);

// Booleans if all of them are, and otherwise real numbers.
std::vector<ValueId> of_one_type(Builder& builder, std::vector<ValueId> tensors);

// Applies a Conv, a Deconv or a Gemm to `x`, reshapes its result by `finish`, and adds the call's `bias`.
ValueId add_with_bias(const Call& call, const Op& op, ValueId x, Parameters parameters,
                      const std::function<ValueId(ValueId)>& finish = std::identity());

}  // namespace ridge::nnef
