#include "graphs/ir/decompositions.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "support/error.h"

namespace ridge {
namespace {

// An axis that is padded or repeated gets an index for each position.
constexpr Index kMaxGathered = Index{1} << 22;

Index rank_of(const Builder& builder, ValueId x) { return std::ssize(builder.shape(x)); }

template <class Source>
ValueId gather_by(Builder& builder, ValueId x, Index axis, Index count, const Source& source) {
  if (count < 1 || count > kMaxGathered) fail("it would give axis {} a size of {}", axis, count);
  Shape indices(count);
  for (Index i = 0; i < count; ++i) indices[i] = source(i);
  return gather(builder, x, axis, indices, {count});
}

Index padded_source(PadMode mode, Index position, Index size) {
  const auto within_period = [&](Index period) { return (position % period + period) % period; };
  if (mode == PadMode::edge || size == 1) return std::clamp(position, Index{0}, size - 1);
  if (mode == PadMode::wrap) return within_period(size);
  const Index period = mode == PadMode::reflect ? 2 * size - 2 : 2 * size;
  const Index place = within_period(period);
  return place < size ? place : period - place - (mode == PadMode::reflect ? 0 : 1);
}

Shape with_rank(Shape shape, std::size_t rank) {
  shape.insert(shape.begin(), rank - std::min(rank, shape.size()), 1);
  return shape;
}

Shape with_axis_replaced(Shape shape, Index axis, const Shape& sizes) {
  shape.insert(shape.erase(shape.begin() + axis), sizes.begin(), sizes.end());
  return shape;
}

void check_block(const Shape& shape, Index block) {
  if (shape.size() != 4 || block < 1 || block > 1 << 15) fail("{} has no blocks of {}", shape_text(shape), block);
}

// The indices, if there are at most `most` and they follow from constants.
std::optional<Shape> known_indices(Builder& builder, ValueId indices, Index most) {
  if (!is_integral(builder.type(indices))) fail("its indices are not integers");
  if (element_count(builder.shape(indices)) > most) return std::nullopt;
  const std::optional<Constant> known = builder.as_constant(indices);
  return known ? std::optional(known->integers()) : std::nullopt;
}

using IndexFunction = std::function<Index(Index)>;

ValueId tabulate(Builder& builder, Index count, const IndexFunction& function) {
  return builder.constant(Constant({count}, DataType::i64, [function](Index first, std::span<std::int64_t> values) {
    for (std::int64_t& value : values) value = function(first++);
  }));
}

// Takes `indices` as tuples, with an index for each of `sizes`, and gives a vector with a position for each: the sum of
// its indices times `strides`, and of start(its number) if there is such a function.
ValueId flat_positions(Builder& builder, ValueId indices, const Shape& sizes, const Shape& strides,
                       const IndexFunction& start) {
  const Index depth = std::ssize(sizes);
  const Index count = element_count(builder.shape(indices)) / depth;
  if (const std::optional<Shape> known = known_indices(builder, indices, kMaxGathered)) {
    Shape positions(count);
    for (Index i = 0; i < count; ++i) {
      positions[i] = start ? start(i) : 0;
      for (Index axis = 0; axis < depth; ++axis) {
        positions[i] += Gather::position((*known)[i * depth + axis], sizes[axis]) * strides[axis];
      }
    }
    return builder.constant(Constant::indices(positions));
  }
  const ValueId tuples = builder.reshape(indices, depth > 1 ? Shape{count, depth} : Shape{count});
  // Looking an index up also checks it against its own axis. Were it multiplied, it could pass for one of the next row.
  const auto offsets = [&](Index axis) {
    const ValueId table = tabulate(builder, sizes[axis], [stride = strides[axis]](Index i) { return i * stride; });
    const ValueId column = depth > 1 ? slice(builder, tuples, 1, axis, axis + 1) : tuples;
    return gather_at(builder, table, 0, builder.reshape(column, {count}));
  };
  ValueId positions = offsets(0);
  for (Index axis = 1; axis < depth; ++axis) positions = builder.binary(Binary::add, positions, offsets(axis));
  return start ? builder.binary(Binary::add, positions, tabulate(builder, count, start)) : positions;
}

// What tuples of indices choose from a tensor, which is seen as [count, the rest].
struct ChosenRows {
  Index count;
  ValueId numbers;
  Shape result_shape;
};

ChosenRows choose_rows(Builder& builder, const Shape& input, ValueId indices, Index batch_axes) {
  Shape shape = builder.shape(indices);
  if (batch_axes < 0 || batch_axes >= std::ssize(shape) || batch_axes + shape.back() > std::ssize(input) ||
      !std::equal(shape.begin(), shape.begin() + batch_axes, input.begin())) {
    fail("its indices of {} do not fit its input of {}", shape_text(shape), shape_text(input));
  }
  const auto rest = input.begin() + batch_axes + shape.back();
  const Shape sizes(input.begin() + batch_axes, rest);
  shape.pop_back();
  const Index items = element_count(std::span(input).first(batch_axes));
  const Index rows = element_count(sizes);
  IndexFunction start;
  if (items > 1) start = [rows, tuples = element_count(shape) / items](Index i) { return i / tuples * rows; };
  shape.insert(shape.end(), rest, input.end());
  return {items * rows, flat_positions(builder, indices, sizes, dense_strides(sizes), start), shape};
}

// The GEMMs take only real numbers, so integers are multiplied term by term, which is exact, and summed afterwards.
ValueId integer_matmul(Builder& builder, ValueId x, ValueId y) {
  constexpr Index kMaxTerms = Index{1} << 26;
  Shape left = builder.shape(x);
  Shape right = builder.shape(y);
  if (left.size() > 1) right.insert(right.end() - 2, 1);
  left.push_back(1);
  x = builder.reshape(x, left);
  const ValueId terms = builder.binary(Binary::multiply, x, builder.reshape(y, right));
  if (element_count(builder.shape(terms)) > kMaxTerms) {
    fail("on integers it has a limit of {} multiplications", kMaxTerms);
  }
  return reduce(builder, Reduce::sum, terms, {-2}, false);
}

}  // namespace

Index normal_axis(Index axis, Index rank) {
  if (axis < -rank || axis >= rank) fail("a tensor of {} axes has no axis {}", rank, axis);
  return axis < 0 ? axis + rank : axis;
}

ValueId transpose(Builder& builder, ValueId x, const Shape& order) {
  const Shape input = builder.shape(x);
  const Shape output = Transpose{order}.output_shape(std::span(&input, 1));
  if (const std::optional<Constant> known = builder.graph().values[x].constant) {
    return builder.constant(known->permuted(order));
  }
  const Node* before = builder.producer(x);
  const std::vector<Value>& values = builder.graph().values;
  const bool only_moves = before != nullptr && values[before->inputs[0]].encoding() == values[x].encoding();
  if (const auto* first = only_moves ? std::get_if<Transpose>(&before->op) : nullptr) {
    Shape joined;
    for (const Index axis : order) joined.push_back(first->order[axis]);
    return transpose(builder, before->inputs[0], joined);
  }
  Shape moving = order;
  std::erase_if(moving, [&](Index axis) { return input[axis] == 1; });
  return std::ranges::is_sorted(moving) ? builder.reshape(x, output) : builder.add(Transpose{order}, {x});
}

ValueId transpose_matrices(Builder& builder, ValueId x) {
  Shape order(rank_of(builder, x));
  if (order.size() < 2) fail("its input of {} is not a matrix", shape_text(builder.shape(x)));
  std::iota(order.begin(), order.end(), 0);
  std::iter_swap(order.end() - 1, order.end() - 2);
  return transpose(builder, x, order);
}

ValueId slice(Builder& builder, ValueId x, Index axis, Index begin, Index end, Index step) {
  axis = normal_axis(axis, rank_of(builder, x));
  if (step == 0) fail("its step is 0");
  const Index size = builder.shape(x)[axis];
  step = std::clamp(step, -size, size);
  const Index least = step > 0 ? 0 : -1;
  const auto place = [&](Index at) { return std::clamp(at < 0 ? at + size : at, least, least + size); };
  const Index count = divide_up(step > 0 ? place(end) - place(begin) : place(begin) - place(end), std::abs(step));
  if (count < 1) fail("its slice of axis {} is empty", axis);
  return count == size && step == 1 ? x : builder.add(Slice{axis, place(begin), count, step}, {x});
}

ValueId gather(Builder& builder, ValueId x, Index axis, Shape indices, const Shape& index_shape) {
  Shape shape = builder.shape(x);
  axis = normal_axis(axis, std::ssize(shape));
  for (Index& index : indices) index = Gather::position(index, shape[axis]);
  const std::vector<Slice> runs = Gather{axis}.runs(indices, shape);
  if (runs.size() != 1 || runs[0].step == 0) {
    x = builder.add(Gather{axis}, {x, builder.constant(Constant::indices(indices))});
  } else if (runs[0].count < shape[axis] || runs[0].step != 1) {
    x = builder.add(runs[0], {x});
  }
  return builder.reshape(x, with_axis_replaced(shape, axis, index_shape));
}

ValueId gather_at(Builder& builder, ValueId x, Index axis, ValueId indices) {
  // More are left for the passes to fold. An index for each pair of tokens would pass the limit on folding here.
  constexpr Index kMostFolded = Index{1} << 18;
  const Shape index_shape = builder.shape(indices);
  if (std::optional<Shape> known = known_indices(builder, indices, kMostFolded)) {
    return gather(builder, x, axis, std::move(*known), index_shape);
  }
  axis = normal_axis(axis, rank_of(builder, x));
  const ValueId picked = builder.add(Gather{axis}, {x, builder.reshape(builder.cast(indices, DataType::i64), {-1})});
  return builder.reshape(picked, with_axis_replaced(builder.shape(x), axis, index_shape));
}

ValueId gather_elements(Builder& builder, ValueId x, Index axis, ValueId indices) {
  const Shape input = builder.shape(x);
  const Shape shape = builder.shape(indices);
  axis = normal_axis(axis, std::ssize(input));
  Shape largest = input;
  largest[axis] = kMaxElements;
  if (!std::ranges::equal(shape, largest, std::less_equal())) {
    fail("its indices of {} do not fit its input of {}", shape_text(shape), shape_text(input));
  }
  const Shape strides = dense_strides(input);
  const IndexFunction line_start = [=](Index i) {
    Index start = 0;
    for (Index other = std::ssize(shape) - 1; other >= 0; i /= shape[other--]) {
      if (other != axis) start += i % shape[other] * strides[other];
    }
    return start;
  };
  const ValueId positions = flat_positions(builder, indices, {input[axis]}, {strides[axis]}, line_start);
  return builder.reshape(gather_at(builder, builder.reshape(x, {-1}), 0, positions), shape);
}

ValueId gather_rows(Builder& builder, ValueId x, ValueId indices, Index batch_axes) {
  const ChosenRows rows = choose_rows(builder, builder.shape(x), indices, batch_axes);
  return builder.reshape(gather_at(builder, builder.reshape(x, {rows.count, -1}), 0, rows.numbers), rows.result_shape);
}

ValueId scatter_rows(Builder& builder, ValueId x, ValueId indices, ValueId updates, Scatter::Kind kind) {
  const Shape input = builder.shape(x);
  const ChosenRows rows = choose_rows(builder, input, indices, 0);
  if (builder.shape(updates) != rows.result_shape) {
    fail("its updates of {} do not fit its indices", shape_text(builder.shape(updates)));
  }
  x = builder.reshape(x, {rows.count, -1});
  updates = builder.reshape(updates, {-1, builder.shape(x)[1]});
  const std::optional<Constant> known = builder.graph().values[rows.numbers].constant;
  if (kind != Scatter::replace || !known || rows.count > kMaxGathered) {
    return builder.reshape(builder.add(Scatter{kind}, {x, rows.numbers, updates}), input);
  }
  // PyTorch writes an assignment to a slice so. As a choice among the old rows and the new, every format has it.
  Shape sources = natural_order(rows.count);
  Index next = rows.count;
  for (const Index row : known->integers()) sources[row] = next++;
  return builder.reshape(gather(builder, builder.add(Concat{0}, {x, updates}), 0, sources, {rows.count}), input);
}

Shape row_numbers(const Shape& indices, std::span<const Index> sizes) {
  Shape rows(indices.size() / sizes.size());
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const Index size = sizes[i % sizes.size()];
    Index& row = rows[i / sizes.size()];
    row = row * size + Gather::position(indices[i], size);
  }
  return rows;
}

ValueId pad(Builder& builder, ValueId x, Shape before, Shape after, PadMode mode, float value) {
  const Shape input = builder.shape(x);
  if (before.size() != input.size() || after.size() != input.size()) {
    fail("its padding does not match its input of {}", shape_text(input));
  }
  for (Index axis = 0; axis < std::ssize(input); ++axis) {
    const Range allowed{1 - input[axis], kMaxElements};
    if (!allowed.contains(before[axis]) || !allowed.contains(after[axis]))
      fail("its padding of axis {} is out of range", axis);
    x = slice(builder, x, axis, std::max(-before[axis], Index{0}), input[axis] + std::min(after[axis], Index{0}));
    for (Index* amount : {&before[axis], &after[axis]}) *amount = std::max(*amount, Index{0});
    if (mode == PadMode::constant || before[axis] + after[axis] == 0) continue;
    const Index size = builder.shape(x)[axis];
    x = gather_by(builder, x, axis, before[axis] + size + after[axis],
                  [&](Index i) { return padded_source(mode, i - before[axis], size); });
  }
  const Shape none(input.size());
  if (mode != PadMode::constant || (before == none && after == none)) return x;
  return builder.add(Pad{before, after, value}, {x});
}

ValueId tile(Builder& builder, ValueId x, const Shape& repeats) {
  const Shape input = builder.shape(x);
  if (repeats.size() != input.size()) fail("its repeats do not match its input of {}", shape_text(input));
  check_shape(repeats);
  for (Index axis = 0; axis < std::ssize(input); ++axis) {
    if (repeats[axis] == 1) continue;
    x = gather_by(builder, x, axis, input[axis] * repeats[axis], [&](Index i) { return i % input[axis]; });
  }
  return x;
}

ValueId broadcast(Builder& builder, ValueId x, Shape shape) {
  const Shape input = with_rank(builder.shape(x), shape.size());
  shape = with_rank(shape, input.size());
  check_shape(shape);
  Shape repeats = Binary().output_shape(std::vector{input, shape});
  for (std::size_t axis = 0; axis < input.size(); ++axis) repeats[axis] /= input[axis];
  return tile(builder, builder.reshape(x, input), repeats);
}

ValueId depth_to_space(Builder& builder, ValueId x, Index block, bool blocks_first) {
  const Shape input = builder.shape(x);
  check_block(input, block);
  const DepthToSpace spread{{block, block}};
  const Index channels = spread.output_shape(std::span(&input, 1))[1];
  if (!blocks_first && channels > 1) x = builder.add(Shuffle{channels}, {x});
  return builder.add(spread, {x});
}

ValueId space_to_depth(Builder& builder, ValueId x, Index block, bool blocks_first) {
  check_block(builder.shape(x), block);
  const ImageShape in(builder.shape(x));
  if (in.height % block != 0 || in.width % block != 0)
    fail("{} does not divide into blocks of {}", shape_text(builder.shape(x)), block);
  x = builder.reshape(x, {in.batch, in.channels, in.height / block, block, in.width / block, block});
  x = transpose(builder, x, blocks_first ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4});
  return builder.reshape(x, {in.batch, in.channels * block * block, in.height / block, in.width / block});
}

ValueId reduce(Builder& builder, Reduce::Kind kind, ValueId x, const Shape& axes, bool keep_axes) {
  const Shape input = builder.shape(x);
  const Index rank = std::ssize(input);
  std::vector<bool> reduced(rank + 1);
  for (const Index axis : axes) reduced[normal_axis(axis, rank)] = true;
  Shape output;
  Index begin = 0;
  for (Index axis = 0; axis <= rank; ++axis) {
    if (axis < rank && (keep_axes || !reduced[axis])) output.push_back(reduced[axis] ? 1 : input[axis]);
    if (reduced[axis]) continue;
    // A pooling works on an image in the layout that it is in.
    if (rank == 4 && begin == 2 && axis == 4 && !is_integral(builder.type(x)) &&
        (kind == Reduce::mean || kind == Reduce::max)) {
      x = builder.global_pool(kind == Reduce::mean ? Pool::average : Pool::max, x);
    } else if (begin < axis) {
      x = builder.add(Reduce{kind, {begin, axis}}, {x});
    }
    begin = axis + 1;
  }
  return builder.reshape(x, output);
}

ValueId matmul(Builder& builder, ValueId x, ValueId y) {
  Shape left = builder.shape(x);
  Shape right = builder.shape(y);
  if (left.empty() || right.empty() || left.back() != right[right.size() - std::min<std::size_t>(right.size(), 2)]) {
    fail("its inputs of {} and {} cannot be multiplied", shape_text(left), shape_text(right));
  }
  if (right.size() == 1) {
    left.pop_back();
    return builder.reshape(matmul(builder, x, builder.reshape(y, {right[0], 1})), left);
  }
  if (is_integral(builder.type(x))) return integer_matmul(builder, x, y);
  if (right.size() == 2) {
    std::optional<Constant> weights = builder.graph().values[y].constant;
    if (!weights) weights = builder.as_constant(y);
    if (weights) return builder.add(Gemm{right[1]}, {x}, {weights->transposed()});
  }
  const bool is_row = left.size() == 1;
  const std::size_t rank = std::max(left.size(), right.size());
  left = with_rank(left, rank);
  right = with_rank(right, rank);
  const MatMul op{.broadcasts = !std::equal(left.begin(), left.end() - 2, right.begin())};
  const ValueId product = builder.add(op, {builder.reshape(x, left), builder.reshape(y, right)});
  Shape output = builder.shape(product);
  if (is_row) output.erase(output.end() - 2);
  return builder.reshape(product, output);
}

ValueId group_norm(Builder& builder, ValueId x, Index groups, float epsilon) {
  return builder.add(GroupNorm{groups, epsilon}, {x});
}

ValueId layer_norm(Builder& builder, ValueId x, Index axis, float epsilon, ValueId scale,
                   std::optional<ValueId> shift) {
  std::vector inputs = {x, scale};
  if (shift) inputs.push_back(*shift);
  return builder.elementwise(LayerNorm{normal_axis(axis, rank_of(builder, x)), epsilon}, inputs);
}

ValueId power(Builder& builder, ValueId x, float exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return builder.add(Binary{Binary::multiply}, {x, x});
  if (exponent == 0.5F) return builder.add(Unary{Unary::sqrt}, {x});
  if (exponent == -1) return builder.add(Unary{Unary::reciprocal}, {x});
  return builder.add(Unary{Unary::power, exponent}, {x});
}

ValueId log_softmax(Builder& builder, ValueId x, Index axis) {
  const ValueId shifted = builder.binary(Binary::subtract, x, reduce(builder, Reduce::max, x, {axis}, true));
  const ValueId sum = reduce(builder, Reduce::sum, builder.activate(shifted, {Activation::exp}), {axis}, true);
  return builder.binary(Binary::subtract, shifted, builder.add(Unary{Unary::log}, {sum}));
}

ValueId select(Builder& builder, ValueId condition, ValueId if_true, ValueId if_false) {
  return builder.elementwise(Where(), {builder.cast(condition, DataType::boolean), if_true, if_false});
}

ValueId arg_extreme(Builder& builder, ValueId x, Index axis, bool largest) {
  return builder.add_node(TopK{normal_axis(axis, rank_of(builder, x)), 1, largest}, {x})[1];
}

ValueId quantize(Builder& builder, ValueId x, const Quantization& quantization) {
  if (quantization.scales.size() != 1 || quantization.zero_points.size() != 1)
    fail("it needs one scale and one zero point");
  if (builder.graph().values[x].quantization == quantization) return x;
  const float scale = quantization.scales[0];
  if (!std::isfinite(scale) || scale <= 0) fail("its scale is {}", scale);
  const auto real = [&](Index stored) {
    return scale * (static_cast<float>(stored) - static_cast<float>(quantization.zero_points[0]));
  };
  x = builder.activate(x, {Activation::clamp, real(quantization.lowest), real(quantization.highest)});
  builder.graph().values[x].quantization = quantization;
  return x;
}

}  // namespace ridge
