#include "models/formats/caffe/dialect.h"

#include <algorithm>

#include "graphs/ir/decompositions.h"
#include "graphs/ir/rewriting.h"
#include "graphs/passes/decompose.h"
#include "graphs/passes/passes.h"
#include "models/formats/caffe/conventions.h"
#include "models/formats/common/writing.h"

namespace ridge::caffe {
namespace {

bool needs_decomposition(const Graph& graph, const Node& node) {
  if (const auto* deconv = operator_of<Deconv>(&node)) {
    const auto is_even = [&](int axis) {
      return deconv->window[axis].pad_before == deconv->window[axis].pad_after - deconv->extra[axis];
    };
    return !is_even(0) || !is_even(1);
  }
  if (const auto* activation = operator_of<Activation>(&node)) {
    return *activation != Activation::relu() && activation->kind != Activation::leaky;
  }
  if (const auto* unary = operator_of<Unary>(&node)) {
    return unary->kind != Unary::abs && unary->kind != Unary::elu && unary->kind != Unary::softplus &&
           unary->kind != Unary::gelu;
  }
  if (operator_of<Binary>(&node) != nullptr) return !has_channel_slopes(graph, node);
  return is_one_of<Normalize, Resize, Gather, Slice>(node);
}

// Each overload returns the result of a node's replacement, or nothing to keep the node.
struct Dialect {
  using Result = std::optional<ValueId>;

  Builder& builder;
  const Node& node;
  const std::vector<ValueId>& inputs;
  ValueId x = inputs[0];
  Shape shape = builder.shape(x);

  ValueId negated(ValueId y) const { return builder.with_scalar(Binary::multiply, y, -1); }

  // Makes the padding symmetric by adding whole strides at the start. Returns how many extra outputs that gives, which
  // are cropped afterwards.
  static Index pad_evenly(Slide& slide, Index needed_after) {
    const Index surplus = divide_up(std::max(needed_after - slide.pad_before, Index{0}), slide.stride);
    slide.pad_after = slide.pad_before += surplus * slide.stride;
    return surplus;
  }

  ValueId cut_to_size(ValueId y, const std::array<Index, 2>& surplus) const {
    const Shape wanted = output_shape(node.op, std::span(&shape, 1));
    for (const int axis : {0, 1}) y = slice(builder, y, 2 + axis, surplus[axis], surplus[axis] + wanted[2 + axis]);
    return y;
  }

  template <class Other>
  Result operator()(const Other& /*op*/) const {
    return std::nullopt;
  }

  Result operator()(Conv conv) const {
    std::array<Index, 2> surplus{};
    for (const int axis : {0, 1}) {
      Slide& slide = conv.window[axis];
      surplus[axis] = pad_evenly(slide, slide.pad_after - slide.unused_positions(shape[2 + axis]));
    }
    return cut_to_size(builder.add(conv, inputs), surplus);
  }

  // Cuts off the end of the input where Caffe would round up to a window that lies past it.
  ValueId without_empty_windows(const Pool& pool) const {
    ValueId y = x;
    for (const int axis : {0, 1}) {
      const Slide slide = evenly_padded(pool, shape).window[axis];
      const Index last = slide.output_size(shape[2 + axis]) - 1;
      if (slide.source(last) >= shape[2 + axis])
        y = slice(builder, y, 2 + axis, 0, slide.source(last - 1) + slide.kernel);
    }
    return y;
  }

  Result operator()(const Pool& pool) const {
    if (pool.is_global(shape)) return std::nullopt;
    Pool own = pool;
    std::array<Index, 2> surplus{};
    for (const int axis : {0, 1}) {
      Slide& slide = own.window[axis];
      // Ceil mode reaches up to stride - 1 further, and may add a window where none would fit.
      const Index reached = slide.pad_after - slide.unused_positions(shape[2 + axis]);
      const bool fits = shape[2 + axis] + 2 * slide.pad_before >= slide.kernel;
      surplus[axis] = pad_evenly(slide, fits ? reached - slide.stride + 1 : reached);
    }
    if (pads_past_kernel(own.window)) return std::nullopt;
    const ValueId pooled = without_empty_windows(own);
    own = evenly_padded(own, builder.shape(pooled));
    const ValueId y = cut_to_size(builder.add(own, {pooled}), surplus);
    if (pool.kind == Pool::max) return y;
    Tensor factors{{1, 1, builder.shape(y)[2], builder.shape(y)[3]}};
    const auto ratio = [&](int axis, Index i) {
      return static_cast<float>(own.divisor(axis, surplus[axis] + i, shape[2 + axis])) /
             static_cast<float>(pool.divisor(axis, i, shape[2 + axis]));
    };
    for (Index row = 0; row < factors.shape[2]; ++row) {
      for (Index column = 0; column < factors.shape[3]; ++column)
        factors.values.push_back(ratio(0, row) * ratio(1, column));
    }
    if (std::ranges::all_of(factors.values, [](float factor) { return factor == 1; })) return y;
    return builder.binary(Binary::multiply, y, builder.constant(Constant(std::move(factors))));
  }

  // An operand that Caffe's Scale and Bias can take beside one of the result's shape.
  ValueId broadcast_operand(ValueId y, const Shape& whole) const {
    const std::optional<Constant> constant = builder.as_constant(y);
    if (shared_axes(builder.shape(y), whole)) return constant ? builder.constant(*constant) : y;
    Shape broadcast_shape = whole;
    if (builder.shape(y)[0] == 1) broadcast_shape[0] = 1;
    return broadcast(builder, y, broadcast_shape);
  }

  ValueId combined(Binary::Kind kind, ValueId y, ValueId z) const {
    const Shape whole = Binary{kind}.output_shape(std::array{builder.shape(y), builder.shape(z)});
    if (builder.as_constant(y) || (builder.shape(y) != whole && !builder.as_constant(z))) std::swap(y, z);
    return builder.add(Binary{kind}, {broadcast(builder, y, whole), broadcast_operand(z, whole)});
  }

  Result operator()(const Binary& binary) const {
    const ValueId y = inputs[1];
    const bool alike = shape == builder.shape(y) && !builder.as_constant(x) && !builder.as_constant(y);
    const auto excess = [&] { return builder.activate(combined(Binary::add, x, negated(y)), Activation::relu()); };
    switch (binary.kind) {
      case Binary::subtract: return alike ? Result() : combined(Binary::add, x, negated(y));
      case Binary::divide: return combined(Binary::multiply, x, builder.add(Unary{Unary::power, -1}, {y}));
      case Binary::max: return alike ? Result() : combined(Binary::add, excess(), y);
      case Binary::min: return combined(Binary::add, x, negated(excess()));
      case Binary::prelu: return std::nullopt;
      default: return combined(binary.kind, x, y);
    }
  }

  Result operator()(const Reduce& reduce) const {
    if (reduce.kind == Reduce::product || reduce.axes.begin == 0) return std::nullopt;
    const Index count = element_count(std::span(shape).subspan(reduce.axes.begin, reduce.axes.size()));
    ValueId y = builder.reshape(x, {shape[0], -1, count, element_count(std::span(shape).subspan(reduce.axes.end))});
    const bool averages = reduce.kind == Reduce::sum || reduce.kind == Reduce::mean;
    if (reduce.kind == Reduce::min) y = negated(y);
    y = builder.add(Pool{averages ? Pool::average : Pool::max, {Slide{count}, Slide{}}}, {y});
    if (reduce.kind == Reduce::min) y = negated(y);
    if (reduce.kind == Reduce::sum) y = builder.with_scalar(Binary::multiply, y, static_cast<float>(count));
    return builder.reshape(y, reduce.output_shape(std::span(&shape, 1)));
  }

  // Cuts out each group, and joins them again channel by channel.
  Result operator()(const Shuffle& shuffle) const {
    const Index size = shape[1] / shuffle.groups;
    std::vector<ValueId> groups;
    for (Index i = 0; i < shuffle.groups; ++i) {
      groups.push_back(builder.reshape(slice(builder, x, 1, i * size, (i + 1) * size), {shape[0], size, 1, -1}));
    }
    return builder.reshape(builder.add(Concat{2}, groups), shape);
  }
};

}  // namespace

Graph in_caffe_operators(Graph graph) {
  const Rule rule = [](Builder& builder, const Node& node, const std::vector<ValueId>& inputs) {
    return std::visit(Dialect{builder, node, inputs}, node.op);
  };
  return remove_dead_layers(fold_constants(rewrite(decompose_nodes(std::move(graph), needs_decomposition), rule)));
}

Pool evenly_padded(Pool pool, const Shape& input) {
  for (Slide& slide : pool.window) slide.pad_after = slide.pad_before;
  return rounded_up({pool.kind, pool.window, pool.kind == Pool::average}, ImageShape(input));
}

std::optional<Range> shared_axes(const Shape& part, const Shape& whole) {
  Range axes{0, std::ssize(part)};
  while (axes.size() > 0 && part[axes.end - 1] == 1) --axes.end;
  while (axes.size() > 0 && part[axes.begin] == 1) ++axes.begin;
  const bool fills = std::equal(part.begin() + axes.begin, part.begin() + axes.end, whole.begin() + axes.begin);
  return fills ? std::optional(axes) : std::nullopt;
}

}  // namespace ridge::caffe
