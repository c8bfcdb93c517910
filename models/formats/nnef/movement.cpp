// Operations that only make, move or regroup values.

#include <algorithm>
#include <numeric>

#include "models/formats/nnef/call.h"
#include "support/error.h"

namespace ridge::nnef {
namespace {

bool follows_input(const Call& call, ValueId x) { return call.network.origin(x) == Network::Origin::inputs; }

ValueId constant(const Call& call) {
  const Shape shape = call.integers("shape");
  check_shape(shape);
  const Constant given(call.term("value").block());
  if (given.size() == 1) {
    return call.builder.cast(call.builder.constant(Constant::filled(shape, given.values()[0])), given.type());
  }
  if (given.size() != element_count(shape)) fail("{} values do not fill {}", given.size(), shape_text(shape));
  return call.builder.constant(given.reshaped(shape));
}

// The first dimension of a constant shape, for the batch that runs.
Index carry_batch(const Network& network, Index written, Index actual) {
  const bool holds_batch = written == network.declared_batch || actual == network.batch;
  if (!holds_batch || written < 1 || written % network.declared_batch != 0) return written;
  return written / network.declared_batch * network.batch;
}

ValueId reshape(const Call& call) {
  const ValueId x = call.typed_tensor("input");
  Shape whole = call.builder.shape(x);
  Shape part = call.integers("shape");
  const Index rank = std::ssize(whole);
  const Index start = call.integer("axis_start");
  const Index count = call.integer("axis_count") == -1 ? rank - start : call.integer("axis_count");
  if (start < 0 || count < 0 || start + count > rank) fail("its axes are not among those of {}", shape_text(whole));
  if (start == 0 && count > 0 && !part.empty() && follows_input(call, x)) {
    part[0] = carry_batch(call.network, part[0], whole[0]);
  }
  for (Index i = 0; i < std::ssize(part); ++i) {
    if (part[i] == 0) part[i] = start + i < rank ? whole[start + i] : 1;
  }
  whole.insert(whole.erase(whole.begin() + start, whole.begin() + start + count), part.begin(), part.end());
  return call.builder.reshape(x, whole);
}

// Which of `rank` axes are among the call's.
std::vector<bool> chosen_axes(const Shape& axes, Index rank) {
  std::vector<bool> chosen(rank);
  for (const Index axis : axes) chosen[normal_axis(axis, rank)] = true;
  if (std::ranges::count(chosen, true) != std::ssize(axes)) fail("it names an axis twice");
  return chosen;
}

ValueId without_axes(Builder& builder, ValueId x, const Shape& axes) {
  const Shape input = builder.shape(x);
  const std::vector<bool> dropped = chosen_axes(axes, std::ssize(input));
  Shape output;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    if (dropped[axis] && input[axis] != 1) fail("axis {} of {} has more than one position", axis, shape_text(input));
    if (!dropped[axis]) output.push_back(input[axis]);
  }
  return builder.reshape(x, output);
}

ValueId with_axes(Builder& builder, ValueId x, const Shape& axes) {
  const Shape input = builder.shape(x);
  auto next = input.begin();
  Shape output;
  for (const bool added : chosen_axes(axes, std::ssize(input) + std::ssize(axes)))
    output.push_back(added ? 1 : *next++);
  return builder.reshape(x, output);
}

ValueId squeeze(const Call& call) {
  return without_axes(call.builder, call.typed_tensor("input"), call.integers("axes"));
}
ValueId unsqueeze(const Call& call) {
  return with_axes(call.builder, call.typed_tensor("input"), call.integers("axes"));
}

ValueId permute(const Call& call) {
  const ValueId x = call.typed_tensor("input");
  Shape order = call.integers("axes");
  while (order.size() < call.builder.shape(x).size()) order.push_back(std::ssize(order));
  // Lazy transpositions of a constant would nest as deeply as the file likes.
  if (call.network.origin(x) == Network::Origin::constants) return call.builder.add(Transpose{order}, {x});
  return transpose(call.builder, x, order);
}

ValueId join(const Call& call, std::vector<ValueId> pieces) {
  Builder& builder = call.builder;
  const Index axis = normal_axis(call.integer("axis"), std::ssize(builder.shape(pieces[0])));
  const auto varying = std::ranges::find_if(pieces, [&](ValueId piece) { return follows_input(call, piece); });
  if (axis > 0 && varying != pieces.end() && !builder.shape(*varying).empty()) {
    // A constant piece, such as a class token, serves every item of the batch.
    const Index batch = builder.shape(*varying)[0];
    for (ValueId& piece : pieces) {
      Shape shape = builder.shape(piece);
      if (follows_input(call, piece) || shape.empty() || shape[0] != 1 || batch != call.network.batch) continue;
      shape[0] = batch;
      piece = broadcast(builder, piece, shape);
    }
  }
  return pieces.size() == 1 ? pieces[0] : builder.add(Concat{axis}, pieces);
}

ValueId concat(const Call& call) { return join(call, of_one_type(call.builder, call.typed_tensors("values"))); }

ValueId stack(const Call& call) {
  std::vector<ValueId> pieces = of_one_type(call.builder, call.typed_tensors("values"));
  for (ValueId& piece : pieces) piece = with_axes(call.builder, piece, {call.integer("axis")});
  return join(call, pieces);
}

Term split(const Call& call) {
  const ValueId x = call.typed_tensor("value");
  const Index axis = normal_axis(call.integer("axis"), std::ssize(call.builder.shape(x)));
  const Index size = call.builder.shape(x)[axis];
  const Shape ratios = call.integers("ratios");
  const Index total = std::reduce(ratios.begin(), ratios.end());
  if (ratios.empty() || std::ranges::min(ratios) < 1 || size % total != 0) fail("its ratios do not divide {}", size);
  std::vector<Term> pieces;
  Index begin = 0;
  for (const Index ratio : ratios) {
    const Index end = begin + size / total * ratio;
    pieces.emplace_back(TensorId{slice(call.builder, x, axis, begin, end)});
    begin = end;
  }
  return Term(std::move(pieces));
}

Term unstack(const Call& call) {
  Builder& builder = call.builder;
  const ValueId x = call.typed_tensor("value");
  const Index axis = normal_axis(call.integer("axis"), std::ssize(builder.shape(x)));
  std::vector<Term> pieces;
  for (Index i = 0; i < builder.shape(x)[axis]; ++i) {
    pieces.emplace_back(TensorId{without_axes(builder, slice(builder, x, axis, i, i + 1), {axis})});
  }
  return Term(std::move(pieces));
}

ValueId cut(const Call& call) {
  ValueId x = call.typed_tensor("input");
  const Shape declared = call.network.declared_shape(x);
  const Shape axes = call.integers("axes");
  const Shape begin = call.integers("begin");
  const Shape end = call.integers("end");
  Shape stride = call.integers("stride");
  if (stride.empty()) stride.resize(axes.size(), 1);
  if (begin.size() != axes.size() || end.size() != axes.size() || stride.size() != axes.size()) {
    fail("its axes, begin, end and stride differ in length");
  }
  chosen_axes(axes, std::ssize(declared));
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const bool whole_batch = axes[i] == 0 && begin[i] == 0 && end[i] == declared[0];
    const bool to_the_end = stride[i] == 1 && (end[i] == 0 || whole_batch);
    x = slice(call.builder, x, axes[i], begin[i], to_the_end ? kMaxElements : end[i], stride[i]);
  }
  return x;
}

ValueId padded(const Call& call) {
  const std::array<Shape, 2> padding = call.pairs("padding");
  return pad(call.builder, call.typed_tensor("input"), padding[0], padding[1], call.border(), call.scalar("value"));
}

ValueId tiled(const Call& call) { return tile(call.builder, call.typed_tensor("input"), call.integers("repeats")); }

ValueId gathered(const Call& call) {
  const ValueId indices = call.tensor("indices");
  if (call.network.origin(indices) != Network::Origin::constants) fail("its indices are not known constants");
  const Shape shape = call.builder.shape(indices);
  call.network.budget.spend(element_count(shape));
  Shape positions;
  for (const float index : call.network.constant(indices).values()) {
    // Floats hold no larger integers exactly.
    if (!(std::abs(index) < 0x1p24F)) fail("its index {} is out of range", index);
    positions.push_back(static_cast<Index>(index));
  }
  return gather(call.builder, call.typed_tensor("input"), call.integer("axis"), positions, shape);
}

ValueId copy(const Call& call) { return call.typed_tensor("x"); }

Term shape_of(const Call& call) { return Term::of_integers(call.network.declared_shape(call.typed_tensor("x"))); }

}  // namespace

Primitives movement_primitives() {
  return {{"concat", single(concat)},     {"constant", single(constant)}, {"copy", single(copy)},
          {"gather", single(gathered)},   {"pad", single(padded)},        {"reshape", single(reshape)},
          {"shape_of", shape_of},         {"slice", single(cut)},         {"split", split},
          {"squeeze", single(squeeze)},   {"stack", single(stack)},       {"tile", single(tiled)},
          {"transpose", single(permute)}, {"unstack", unstack},           {"unsqueeze", single(unsqueeze)}};
}

}  // namespace ridge::nnef
