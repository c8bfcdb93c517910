#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "graphs/ir/decompositions.h"
#include "graphs/rewriting/rewriting.h"

namespace ridge {
namespace {

using Result = std::optional<ValueId>;

bool is_padded(const Window& window) {
  return std::ranges::any_of(window, [](const Slide& slide) { return slide.pad_before + slide.pad_after > 0; });
}

// No decomposition leads back to the operator that it replaces, so repeated decomposition terminates.
struct Decomposer {
  Builder& builder;
  const Node& node;
  const std::vector<ValueId>& inputs;
  ValueId x = inputs[0];
  Shape shape = builder.shape(x);

  ValueId times(ValueId y, ValueId z) const { return builder.binary(Binary::multiply, y, z); }
  ValueId plus(ValueId y, ValueId z) const { return builder.binary(Binary::add, y, z); }
  ValueId scaled(ValueId y, float factor) const { return builder.with_scalar(Binary::multiply, y, factor); }
  ValueId shifted(ValueId y, float term) const { return builder.with_scalar(Binary::add, y, term); }
  ValueId activated(ValueId y, Activation::Kind kind) const { return builder.activate(y, {kind}); }
  ValueId positive_part() const { return builder.activate(x, Activation::relu()); }
  ValueId negative_part() const { return builder.binary(Binary::subtract, x, positive_part()); }

  bool is_never_negative() const {
    const Node* before = builder.producer(x);
    const auto* activation = before != nullptr ? std::get_if<Activation>(&before->op) : nullptr;
    return activation != nullptr && activation->kind == Activation::clamp && activation->a >= 0;
  }

  // The values of `y` as [batch, outer, sizes..., inner], for the axes `middle` of a tensor of shape `whole`.
  ValueId reshaped_around(ValueId y, const Shape& whole, Range middle, Shape sizes) const {
    const Index batch = middle.begin > 0 ? whole[0] : 1;
    sizes.insert(sizes.begin(), {batch, element_count(std::span(whole).first(middle.begin)) / batch});
    sizes.push_back(element_count(std::span(whole).subspan(middle.end)));
    return builder.reshape(y, sizes);
  }

  // Takes the padding out of `window`.
  ValueId padded(Window& window, float value) const {
    const Shape before = {0, 0, std::exchange(window[0].pad_before, 0), std::exchange(window[1].pad_before, 0)};
    const Shape after = {0, 0, std::exchange(window[0].pad_after, 0), std::exchange(window[1].pad_after, 0)};
    return builder.add(Pad{before, after, value}, {x});
  }

  template <class Other>
  Result operator()(const Other& /*op*/) const {
    return std::nullopt;
  }

  Result operator()(Conv conv) const {
    if (!is_padded(conv.window)) return std::nullopt;
    const ValueId padded_input = padded(conv.window, 0);
    return builder.add(conv, {padded_input}, node.parameters);
  }

  Result operator()(const Deconv& deconv) const {
    const Shape wanted = deconv.output_shape(std::span(&shape, 1));
    Deconv whole{deconv.channels, deconv.window, deconv.groups};
    for (Slide& slide : whole.window) slide.pad_before = slide.pad_after = 0;
    const auto fits = [&](int axis) { return deconv.extra[axis] <= deconv.window[axis].pad_after; };
    if (!is_padded(deconv.window) || !fits(0) || !fits(1)) return std::nullopt;
    ValueId y = builder.add(whole, {x}, node.parameters);
    for (const int axis : {0, 1}) {
      y = slice(builder, y, 2 + axis, deconv.window[axis].pad_before,
                deconv.window[axis].pad_before + wanted[2 + axis]);
    }
    return y;
  }

  Result operator()(const Gemm& gemm) const {
    if (shape.size() == 2) return std::nullopt;
    const ValueId rows = builder.add(gemm, {builder.reshape(x, {-1, shape.back()})}, node.parameters);
    return builder.reshape(rows, gemm.output_shape(std::span(&shape, 1)));
  }

  Result operator()(const Pool& pool) const {
    if (!is_padded(pool.window)) {
      if (!pool.is_global(shape)) return std::nullopt;
      return builder.add(Reduce{pool.kind == Pool::max ? Reduce::max : Reduce::mean, {2, 4}}, {x});
    }
    Window window = pool.window;
    const bool pads_with_zeros = pool.kind == Pool::average || is_never_negative();
    const ValueId padded_input = padded(window, pads_with_zeros ? 0 : std::numeric_limits<float>::lowest());
    const ValueId pooled = builder.add(Pool{pool.kind, window}, {padded_input});
    if (pool.kind == Pool::max) return pooled;
    Tensor factors{{1, 1, builder.shape(pooled)[2], builder.shape(pooled)[3]}};
    for (Index row = 0; row < factors.shape[2]; ++row) {
      for (Index column = 0; column < factors.shape[3]; ++column) {
        factors.values.push_back(
            static_cast<float>(window[0].kernel * window[1].kernel) /
            static_cast<float>(pool.divisor(0, row, shape[2]) * pool.divisor(1, column, shape[3])));
      }
    }
    if (std::ranges::all_of(factors.values, [](float factor) { return factor == 1; })) return pooled;
    return times(pooled, builder.constant(Constant(std::move(factors))));
  }

  Result operator()(const Activation& activation) const {
    const auto [kind, a, b] = activation;
    switch (kind) {
      case Activation::clamp: {
        const ValueId raised = std::isfinite(a) ? builder.with_scalar(Binary::max, x, a) : x;
        return std::isfinite(b) ? builder.with_scalar(Binary::min, raised, b) : raised;
      }
      case Activation::leaky: return builder.with_scalar(Binary::prelu, x, a);
      case Activation::hard_sigmoid:  // as relu6(x + 3) / 6, where it is the usual one
        return a > 0 ? scaled(builder.activate(shifted(x, b / a), {Activation::clamp, 0, 1 / a}), a)
                     : builder.activate(shifted(scaled(x, a), b), {Activation::clamp, 0, 1});
      case Activation::hard_swish: return times(x, builder.activate(x, {Activation::hard_sigmoid, a, b}));
      case Activation::swish: return times(x, activated(x, Activation::sigmoid));
      default: return std::nullopt;
    }
  }

  Result operator()(const Unary& unary) const {
    const auto half_of_x_times = [&](ValueId y) { return scaled(times(x, shifted(y, 1)), 0.5F); };
    switch (unary.kind) {
      case Unary::abs: return builder.binary(Binary::max, x, scaled(x, -1));
      case Unary::sqrt: return builder.add(Unary{Unary::power, 0.5F}, {x});
      case Unary::reciprocal: return builder.add(Unary{Unary::power, -1}, {x});
      case Unary::gelu:
        return half_of_x_times(builder.add(Unary{Unary::erf}, {scaled(x, 1 / std::numbers::sqrt2_v<float>)}));
      case Unary::gelu_tanh: {
        const ValueId cubic = times(x, shifted(scaled(times(x, x), 0.044715F), 1));
        return half_of_x_times(activated(scaled(cubic, std::sqrt(2 / std::numbers::pi_v<float>)), Activation::tanh));
      }
      case Unary::elu:
        return plus(positive_part(), scaled(shifted(activated(negative_part(), Activation::exp), -1), unary.a));
      case Unary::softplus: {  // written so that exp cannot overflow
        const ValueId small = activated(scaled(builder.add(Unary{Unary::abs}, {x}), -1), Activation::exp);
        return plus(positive_part(), builder.add(Unary{Unary::log}, {shifted(small, 1)}));
      }
      case Unary::mish: return times(x, activated(builder.add(Unary{Unary::softplus}, {x}), Activation::tanh));
      default: return std::nullopt;
    }
  }

  Result operator()(const Binary& binary) const {
    if (binary.kind != Binary::prelu) return std::nullopt;
    return plus(positive_part(), times(negative_part(), inputs[1]));
  }

  Result operator()(const Softmax& softmax) const {
    const auto along = [&](Reduce::Kind kind, ValueId y) { return reduce(builder, kind, y, {softmax.axis}, true); };
    const ValueId exponentials = activated(builder.binary(Binary::subtract, x, along(Reduce::max, x)), Activation::exp);
    return builder.binary(Binary::divide, exponentials, along(Reduce::sum, exponentials));
  }

  Result operator()(const Normalize& normalize) const {
    const Reduce mean{Reduce::mean, {normalize.axis, std::ssize(shape)}};
    const ValueId centred = builder.binary(Binary::subtract, x, builder.add(mean, {x}));
    const ValueId variance = shifted(builder.add(mean, {times(centred, centred)}), normalize.epsilon);
    return builder.binary(Binary::divide, centred, builder.add(Unary{Unary::sqrt}, {variance}));
  }

  Result operator()(const Lrn& lrn) const {
    const ValueId squares = builder.reshape(times(x, x), {shape[0], 1, shape[1], -1});
    const Window across_channels = {Slide{lrn.size, 1, 1, lrn.size / 2, lrn.size / 2}, Slide{}};
    const ValueId means = builder.reshape(builder.add(Pool{Pool::average, across_channels, true}, {squares}), shape);
    return times(x, builder.add(Unary{Unary::power, -lrn.beta}, {shifted(scaled(means, lrn.alpha), lrn.bias)}));
  }

  Result operator()(const Shuffle& shuffle) const {
    const ValueId grouped = builder.reshape(x, {shape[0], shuffle.groups, shape[1] / shuffle.groups, -1});
    return builder.reshape(transpose(builder, grouped, {0, 2, 1, 3}), shape);
  }

  Result operator()(const DepthToSpace& spread) const {
    const ValueId blocks = builder.reshape(x, {shape[0], spread.block[0], spread.block[1], -1, shape[2], shape[3]});
    return builder.reshape(transpose(builder, blocks, {0, 3, 4, 1, 5, 2}), spread.output_shape(std::span(&shape, 1)));
  }

  // Copies each pixel `times` along an axis, as Caffe's users do it: by a transposed convolution of ones.
  ValueId repeated(const std::array<Index, 2>& times) const {
    const Deconv deconv{shape[1], {Slide{times[0], times[0]}, Slide{times[1], times[1]}}, shape[1]};
    return builder.add(deconv, {x}, {Constant::filled(deconv.weight_shape(shape), 1)});
  }

  bool repeats_along(const Resize& resize, int axis) const {
    const Index size = shape[2 + axis];
    const Index count = resize.axes[axis].size;
    bool repeats = resize.kind == Resize::nearest && count % size == 0;
    for (Index i = 0; repeats && i < count; ++i)
      repeats = static_cast<Index>(resize.source(axis, i, size)) == i * size / count;
    return repeats;
  }

  Result operator()(const Slice& part) const {
    if (part.step == 1) return std::nullopt;
    const Index offset = std::max(part.begin + part.count * part.step - shape[part.axis], Index{0});
    if (part.step < 0 || offset > part.begin) {
      Shape positions(part.count);
      for (Index i = 0; i < part.count; ++i) positions[i] = part.begin + i * part.step;
      return (*this)(Gather{part.axis, positions});
    }
    const Index first = part.begin - offset;
    const ValueId whole_steps = slice(builder, x, part.axis, first, first + part.count * part.step);
    Shape result = shape;
    result[part.axis] = part.count;
    const ValueId steps = reshaped_around(whole_steps, result, {part.axis + 1, part.axis + 1}, {part.step});
    return builder.reshape(builder.add(Slice{2, offset}, {steps}), result);
  }

  // Moves each group of adjacent axes to its place in turn.
  Result operator()(const Transpose& transposition) const {
    const Shape& order = transposition.order;
    if (order.size() <= 5) return std::nullopt;
    Shape axes(order.size());
    std::iota(axes.begin(), axes.end(), 0);
    Shape sizes = shape;
    ValueId y = x;
    for (Index i = 0; i < std::ssize(order); ++i) {
      const Index begin = std::ranges::find(axes, order[i]) - axes.begin();
      if (begin == i) continue;
      const Index end = std::mismatch(axes.begin() + begin, axes.end(), order.begin() + i).first - axes.begin();
      const auto count = [&](Index from, Index to) { return element_count(std::span(sizes).subspan(from, to - from)); };
      y = builder.add(Transpose{{0, 1, 3, 2, 4}},
                      {reshaped_around(y, sizes, {i, end}, {count(i, begin), count(begin, end)})});
      for (Shape* list : {&axes, &sizes}) std::rotate(list->begin() + i, list->begin() + begin, list->begin() + end);
    }
    return builder.reshape(y, sizes);
  }

  Result operator()(const Resize& resize) const {
    if (repeats_along(resize, 0) && repeats_along(resize, 1)) {
      return repeated({resize.axes[0].size / shape[2], resize.axes[1].size / shape[3]});
    }
    ValueId y = x;
    for (int axis = 0; axis < 2; ++axis) {
      const Index size = shape[2 + axis];
      const Index count = resize.axes[axis].size;
      Shape below(count);
      Shape above(count);
      Tensor fractions{{1, 1, axis == 0 ? count : 1, axis == 0 ? 1 : count}};
      for (Index i = 0; i < count; ++i) {
        const double source = resize.source(axis, i, size);
        below[i] = static_cast<Index>(source);
        above[i] = std::min(below[i] + 1, size - 1);
        fractions.values.push_back(static_cast<float>(source - std::floor(source)));
      }
      const ValueId low = gather(builder, y, 2 + axis, below, {count});
      if (resize.kind == Resize::nearest) {
        y = low;
        continue;
      }
      const ValueId rise = builder.binary(Binary::subtract, gather(builder, y, 2 + axis, above, {count}), low);
      y = plus(low, times(rise, builder.constant(Constant(std::move(fractions)))));
    }
    return y;
  }

  Result operator()(const Gather& choice) const {
    std::vector<ValueId> pieces;
    for (const Slice& run : choice.runs()) {
      for (Index i = 0; i < (run.step == 1 ? 1 : run.count); ++i) {
        pieces.push_back(builder.add(run.step == 1 ? run : Slice{run.axis, run.begin + i * run.step}, {x}));
      }
    }
    return pieces.size() == 1 ? pieces[0] : builder.add(Concat{choice.axis}, pieces);
  }
};

}  // namespace

std::optional<ValueId> decompose(Builder& builder, const Node& node, const std::vector<ValueId>& inputs) {
  return std::visit(Decomposer{builder, node, inputs}, node.op);
}

}  // namespace ridge
