#include "models/data/moments.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/providers/reference/arithmetic.h"
#include "models/data/masks.h"
#include "models/data/scalars.h"

namespace ridge {
namespace {

// The middles of eight equally likely parts of a normal distribution, scaled to a variance of 1.
constexpr std::array kQuantiles = {-1.663, -0.962, -0.530, -0.171, 0.171, 0.530, 0.962, 1.663};

// Sample values for a grid of channels, and of pixels within each, both normally distributed.
std::vector<double> grid_of(const Moments& x) {
  std::vector<double> grid;
  for (const double channel : kQuantiles) {
    for (const double pixel : kQuantiles) {
      grid.push_back(x.mean + channel * std::sqrt(x.between_channels) + pixel * std::sqrt(x.within_channel));
    }
  }
  return grid;
}

// `channel_power` is the mean square of the channels' means.
Moments from_mean_squares(double mean, double channel_mean_square, double mean_square) {
  return {mean, std::max(channel_mean_square - mean * mean, 0.0), std::max(mean_square - channel_mean_square, 0.0)};
}

Moments moments_of(const std::vector<double>& grid) {
  constexpr double kCount = kQuantiles.size();
  double mean = 0;
  double channel_mean_square = 0;
  double mean_square = 0;
  for (std::size_t first = 0; first < grid.size(); first += kQuantiles.size()) {
    double channel_mean = 0;
    for (const double y : std::span(grid).subspan(first, kQuantiles.size())) {
      channel_mean += y / kCount;
      mean_square += y * y / (kCount * kCount);
    }
    mean += channel_mean / kCount;
    channel_mean_square += channel_mean * channel_mean / kCount;
  }
  return from_mean_squares(mean, channel_mean_square, mean_square);
}

// A cast that at most rounds to a coarser real type, or wraps an integer around.
bool keeps_values(const Graph& graph, const Node& node) {
  const auto* cast = std::get_if<Cast>(&node.op);
  return cast != nullptr && cast->to != DataType::boolean &&
         (!is_integral(cast->to) || is_integral(graph.type(node.inputs[0])));
}

// A maximum lifts the mean by some standard deviations; an average removes most of the variance within a channel.
Moments pooled(Pool::Kind kind, double taps, const Moments& x) {
  if (kind == Pool::average) return {x.mean, x.between_channels, x.within_channel / taps};
  return {x.mean + 0.9 * std::sqrt(x.within_channel * std::log(taps)), x.between_channels,
          x.within_channel / std::pow(taps, 0.15)};
}

Moments scaled(const Moments& x, double factor) {
  return {x.mean * factor, x.between_channels * factor * factor, x.within_channel * factor * factor};
}

// Images have their channels first, and rows of tokens have them last.
bool spans_channels(Range axes, const Shape& shape) {
  return axes.contains(shape.size() == 4 ? 1 : std::ssize(shape) - 1);
}

Moments reduced(Reduce::Kind kind, double count, const Moments& x) {
  switch (kind) {
    case Reduce::sum: return scaled(pooled(Pool::average, count, x), count);
    case Reduce::mean: return pooled(Pool::average, count, x);
    case Reduce::max: return pooled(Pool::max, count, x);
    case Reduce::min: return scaled(pooled(Pool::max, count, scaled(x, -1)), -1);
    default: return x;
  }
}

// What is reduced along the channels differs only between pixels, and the other way round.
Moments after(const Reduce& reduce, const Shape& input, const Moments& x) {
  const auto count =
      static_cast<double>(element_count(Shape(input.begin() + reduce.axes.begin, input.begin() + reduce.axes.end)));
  if (spans_channels(reduce.axes, input))
    return reduced(reduce.kind, count, {x.mean, 0, x.between_channels + x.within_channel});
  const Moments y = reduced(reduce.kind, count, x);
  return {y.mean, y.between_channels + y.within_channel, 0};
}

// Of independent operands.
Moments after(const Binary& binary, const Moments& x, const Moments& y) {
  switch (binary.kind) {
    case Binary::add:
      if (y.mean <= kHidingScore) return x;  // a mask says nothing of the scores that count
      return {x.mean + y.mean, x.between_channels + y.between_channels, x.within_channel + y.within_channel};
    case Binary::subtract:
      return {x.mean - y.mean, x.between_channels + y.between_channels, x.within_channel + y.within_channel};
    case Binary::multiply:
      return from_mean_squares(x.mean * y.mean,
                               (x.mean_square() - x.within_channel) * (y.mean_square() - y.within_channel),
                               x.mean_square() * y.mean_square());
    case Binary::divide: return scaled(x, std::copysign(1 / std::sqrt(y.mean_square()), y.mean));
    default: return x;
  }
}

// The columns of y become the channels. Whatever the rows of x share gives each of them its own level.
Moments after_matmul(const Moments& x, const Moments& y, double depth) {
  const double squared_mean = x.mean * x.mean;
  return {
      depth * x.mean * y.mean,
      depth * (squared_mean * (depth * y.between_channels + y.within_channel) + x.between_channels * y.mean_square()),
      depth * x.within_channel * y.mean_square()};
}

// The mean square of the probabilities lies between that of a uniform distribution and that of a one-hot one.
Moments after(const Softmax& softmax, const Shape& input, const Moments& x) {
  const auto count = static_cast<double>(input[softmax.axis]);
  const double variance =
      x.within_channel + (spans_channels({softmax.axis, softmax.axis + 1}, input) ? x.between_channels : 0);
  return {1 / count, 0, (std::min(std::exp(variance), count) - 1) / (count * count)};
}

// Gates that are half open pass on a part of each candidate state.
Moments after(const Recurrent& recurrent, double depth, const Moments& x, const Moments& weights) {
  const double share = recurrent.kind == Recurrent::lstm ? 0.3 : (recurrent.kind == Recurrent::gru ? 0.6 : 1);
  const double size = share * std::tanh(std::sqrt(depth * x.mean_square() * weights.mean_square()));
  return scaled({0, x.mean_square() - x.within_channel, x.within_channel}, size / std::sqrt(x.mean_square()));
}

double taps_in(const Pool& pool) { return static_cast<double>(pool.window[0].kernel * pool.window[1].kernel); }

}  // namespace

MomentTracker::MomentTracker(const Graph& graph) : graph_(graph), estimates_(graph.values.size()) {
  for (ValueId value = 0; value < estimates_.size(); ++value) {
    estimates_[value].origin = estimates_[value].unpooled = value;
  }
}

void MomentTracker::follow(const Node& node) {
  Estimate& output = estimates_[node.output()];
  if (keeps_values(graph_, node)) {
    output = estimates_[node.inputs[0]];
    return;
  }
  output.moments = follow_elementwise(node) ? moments_of(output.samples) : combine(node);
  if (!std::isfinite(output.moments.mean_square())) output = {{}, node.output(), {}, node.output()};
  if (std::holds_alternative<Pool>(node.op)) output.unpooled = estimates_[node.inputs[0]].unpooled;
}

std::vector<double> MomentTracker::samples(ValueId value) const {
  const Estimate& estimate = estimates_[value];
  return estimate.samples.empty() ? grid_of(estimate.moments) : estimate.samples;
}

bool MomentTracker::is_scalar(ValueId value) const {
  return (*this)[value].between_channels + (*this)[value].within_channel == 0;
}

bool MomentTracker::follow_elementwise(const Node& node) {
  const auto varying = std::ranges::find_if_not(node.inputs, [&](ValueId input) { return is_scalar(input); });
  const ValueId origin = estimates_[varying != node.inputs.end() ? *varying : node.inputs.back()].origin;
  const bool has_one_origin = std::ranges::all_of(
      node.inputs, [&](ValueId input) { return is_scalar(input) || estimates_[input].origin == origin; });
  std::vector<double> grid = samples(node.inputs[0]);
  if (const auto* activation = std::get_if<Activation>(&node.op)) {
    for (double& x : grid) x = reference::activate(*activation, x);
  } else if (const auto* unary = std::get_if<Unary>(&node.op)) {
    // The grid of a positive tensor can reach below zero, where roots and logarithms have no value.
    const double typical = reference::apply(*unary, std::sqrt((*this)[node.inputs[0]].mean_square()));
    for (double& x : grid) {
      x = reference::apply(*unary, x);
      if (!std::isfinite(x)) x = typical;
    }
  } else if (const auto* cast = std::get_if<Cast>(&node.op)) {
    for (double& x : grid) x = cast->to == DataType::boolean ? static_cast<double>(x != 0) : std::trunc(x);
  } else if (const auto* binary = std::get_if<Binary>(&node.op)) {
    if (!has_one_origin && binary->kind != Binary::prelu) return false;
    std::ranges::transform(grid, samples(node.inputs[1]), grid.begin(),
                           [&](double x, double y) { return scalar_result(*binary, x, y); });
  } else if (const auto* compare = std::get_if<Compare>(&node.op); compare != nullptr && has_one_origin) {
    std::ranges::transform(grid, samples(node.inputs[1]), grid.begin(),
                           [&](double x, double y) { return scalar_result(*compare, x, y); });
  } else if (std::holds_alternative<Where>(node.op) && has_one_origin) {
    const std::vector<double> if_true = samples(node.inputs[1]);
    const std::vector<double> if_false = samples(node.inputs[2]);
    for (std::size_t i = 0; i < grid.size(); ++i) grid[i] = grid[i] != 0 ? if_true[i] : if_false[i];
  } else {
    return false;
  }
  estimates_[node.output()].origin = origin;
  estimates_[node.output()].samples = std::move(grid);
  return true;
}

Moments MomentTracker::combine(const Node& node) const {
  const Moments x = (*this)[node.inputs[0]];
  const Shape& input = graph_.shape(node.inputs[0]);
  if (const auto* pool = std::get_if<Pool>(&node.op)) return pooled(pool->kind, taps_in(*pool), x);
  if (const auto* pool = std::get_if<Pool3d>(&node.op)) {
    return pooled(pool->plane.kind, taps_in(pool->plane) * static_cast<double>(pool->depth.kernel), x);
  }
  if (const auto* binary = std::get_if<Binary>(&node.op)) {
    const Moments y = (*this)[node.inputs[1]];
    Moments result = after(*binary, x, y);
    if (binary->kind == Binary::add && estimates_[node.inputs[0]].unpooled == estimates_[node.inputs[1]].unpooled) {
      result.between_channels += 2 * std::sqrt(x.between_channels * y.between_channels);
    }
    return result;
  }
  if (const auto* reduce = std::get_if<Reduce>(&node.op)) return after(*reduce, input, x);
  if (const auto* softmax = std::get_if<Softmax>(&node.op)) return after(*softmax, input, x);
  if (const auto* sum = std::get_if<CumSum>(&node.op)) {
    return reduced(Reduce::sum, static_cast<double>(input[sum->axis] + 1) / 2, x);
  }
  if (const auto* matmul = std::get_if<MatMul>(&node.op)) {
    return after_matmul(x, (*this)[node.inputs[1]], static_cast<double>(matmul->depth({&input, 1})));
  }
  if (const auto* recurrent = std::get_if<Recurrent>(&node.op)) {
    return after(*recurrent, static_cast<double>(input.back()), x, (*this)[node.inputs[1]]);
  }
  if (std::holds_alternative<Normalize>(node.op)) {
    return scaled({0, x.between_channels, x.within_channel}, 1 / std::sqrt(x.between_channels + x.within_channel));
  }
  if (std::holds_alternative<Compare>(node.op)) return {0.5, 0, 0.25};  // true half of the time
  // A branch that is one number is usually a mask's filler, which says nothing of the values that count.
  if (std::holds_alternative<Where>(node.op)) return (*this)[node.inputs[is_scalar(node.inputs[1]) ? 2 : 1]];
  if (!std::holds_alternative<Concat>(node.op)) return x;
  Moments mixed{0, 0, 0};
  for (const ValueId value : node.inputs) {
    const Moments piece = (*this)[value];
    const double fraction = static_cast<double>(element_count(graph_.shape(value))) /
                            static_cast<double>(element_count(graph_.shape(node.output())));
    mixed.mean += fraction * piece.mean;
    mixed.between_channels += fraction * (piece.mean_square() - piece.within_channel);
    mixed.within_channel += fraction * piece.within_channel;
  }
  mixed.between_channels = std::max(mixed.between_channels - mixed.mean * mixed.mean, 0.0);
  return mixed;
}

}  // namespace ridge
