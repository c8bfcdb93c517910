#include "models/data/moments.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/providers/reference/arithmetic.h"

namespace ridge {
namespace {

// The middles of eight equally likely parts of a normal distribution, widened to a variance of 1.
constexpr std::array kSpread = {-1.663, -0.962, -0.530, -0.171, 0.171, 0.530, 0.962, 1.663};

// A grid of channels and of pixels in each, both spread normally.
std::vector<double> grid_of(const Moments& x) {
  std::vector<double> grid;
  for (const double channel : kSpread) {
    for (const double pixel : kSpread) {
      grid.push_back(x.mean + channel * std::sqrt(x.steady) + pixel * std::sqrt(x.varying));
    }
  }
  return grid;
}

// `channel_power` is the mean square of the channels' means.
Moments from_powers(double mean, double channel_power, double power) {
  return {mean, std::max(channel_power - mean * mean, 0.0), std::max(power - channel_power, 0.0)};
}

Moments moments_of(const std::vector<double>& grid) {
  constexpr double kCount = kSpread.size();
  double mean = 0;
  double channel_power = 0;
  double power = 0;
  for (std::size_t first = 0; first < grid.size(); first += kSpread.size()) {
    double channel_mean = 0;
    for (const double y : std::span(grid).subspan(first, kSpread.size())) {
      channel_mean += y / kCount;
      power += y * y / (kCount * kCount);
    }
    mean += channel_mean / kCount;
    channel_power += channel_mean * channel_mean / kCount;
  }
  return from_powers(mean, channel_power, power);
}

double apply(const Binary& binary, double x, double y) {
  switch (binary.kind) {
    case Binary::add: return x + y;
    case Binary::subtract: return x - y;
    case Binary::multiply: return x * y;
    case Binary::divide: return x / y;
    case Binary::max: return std::max(x, y);
    case Binary::min: return std::min(x, y);
    default: return x < 0 ? x * y : x;
  }
}

// A maximum lifts the mean by some standard deviations; an average removes most of what varies.
Moments pooled(Pool::Kind kind, double taps, const Moments& x) {
  if (kind == Pool::average) return {x.mean, x.steady, x.varying / taps};
  return {x.mean + 0.9 * std::sqrt(x.varying * std::log(taps)), x.steady, x.varying / std::pow(taps, 0.15)};
}

Moments scaled(const Moments& x, double factor) {
  return {x.mean * factor, x.steady * factor * factor, x.varying * factor * factor};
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
  if (spans_channels(reduce.axes, input)) return reduced(reduce.kind, count, {x.mean, 0, x.steady + x.varying});
  const Moments y = reduced(reduce.kind, count, x);
  return {y.mean, y.steady + y.varying, 0};
}

// Of independent operands.
Moments after(const Binary& binary, const Moments& x, const Moments& y) {
  switch (binary.kind) {
    case Binary::add: return {x.mean + y.mean, x.steady + y.steady, x.varying + y.varying};
    case Binary::subtract: return {x.mean - y.mean, x.steady + y.steady, x.varying + y.varying};
    case Binary::multiply:
      return from_powers(x.mean * y.mean, (x.power() - x.varying) * (y.power() - y.varying), x.power() * y.power());
    case Binary::divide: return scaled(x, std::copysign(1 / std::sqrt(y.power()), y.mean));
    default: return x;
  }
}

// The columns of y become the channels. Whatever the rows of x share gives each of them its own level.
Moments product(const Moments& x, const Moments& y, double depth) {
  const double mean_square = x.mean * x.mean;
  return {depth * x.mean * y.mean, depth * (mean_square * (depth * y.steady + y.varying) + x.steady * y.power()),
          depth * x.varying * y.power()};
}

// The mean square of the shares runs from that of even ones to that of one which takes all.
Moments after(const Softmax& softmax, const Shape& input, const Moments& x) {
  const auto count = static_cast<double>(input[softmax.axis]);
  const double variance = x.varying + (spans_channels({softmax.axis, softmax.axis + 1}, input) ? x.steady : 0);
  return {1 / count, 0, (std::min(std::exp(variance), count) - 1) / (count * count)};
}

}  // namespace

MomentTracker::MomentTracker(const Graph& graph) : graph_(graph), estimates_(graph.values.size()) {
  for (ValueId value = 0; value < estimates_.size(); ++value) {
    estimates_[value].origin = estimates_[value].unpooled = value;
  }
}

void MomentTracker::follow(const Node& node) {
  Estimate& output = estimates_[node.output];
  output.moments = follow_elementwise(node) ? moments_of(output.samples) : combine(node);
  if (!std::isfinite(output.moments.power())) output = {{}, node.output, {}, node.output};
  if (std::holds_alternative<Pool>(node.op)) output.unpooled = estimates_[node.inputs[0]].unpooled;
}

std::vector<double> MomentTracker::samples(ValueId value) const {
  const Estimate& estimate = estimates_[value];
  return estimate.samples.empty() ? grid_of(estimate.moments) : estimate.samples;
}

bool MomentTracker::follow_elementwise(const Node& node) {
  ValueId origin = estimates_[node.inputs[0]].origin;
  std::vector<double> grid = samples(node.inputs[0]);
  if (const auto* activation = std::get_if<Activation>(&node.op)) {
    for (double& x : grid) x = reference::activate(*activation, x);
  } else if (const auto* unary = std::get_if<Unary>(&node.op)) {
    // The grid of a positive tensor can reach below zero, where roots and logarithms have no value.
    const double typical = reference::apply(*unary, std::sqrt((*this)[node.inputs[0]].power()));
    for (double& x : grid) {
      x = reference::apply(*unary, x);
      if (!std::isfinite(x)) x = typical;
    }
  } else if (const auto* binary = std::get_if<Binary>(&node.op)) {
    const auto is_scalar = [&](ValueId value) { return (*this)[value].steady + (*this)[value].varying == 0; };
    const ValueId other = node.inputs[1];
    if (is_scalar(node.inputs[0])) origin = estimates_[other].origin;
    if (origin != estimates_[other].origin && !is_scalar(other) && binary->kind != Binary::prelu) return false;
    std::ranges::transform(grid, samples(other), grid.begin(),
                           [&](double x, double y) { return apply(*binary, x, y); });
  } else {
    return false;
  }
  estimates_[node.output].origin = origin;
  estimates_[node.output].samples = std::move(grid);
  return true;
}

Moments MomentTracker::combine(const Node& node) const {
  const Moments x = (*this)[node.inputs[0]];
  const Shape& input = graph_.shape(node.inputs[0]);
  if (const auto* pool = std::get_if<Pool>(&node.op)) {
    return pooled(pool->kind, static_cast<double>(pool->window[0].kernel * pool->window[1].kernel), x);
  }
  if (const auto* binary = std::get_if<Binary>(&node.op)) {
    const Moments y = (*this)[node.inputs[1]];
    Moments result = after(*binary, x, y);
    if (binary->kind == Binary::add && estimates_[node.inputs[0]].unpooled == estimates_[node.inputs[1]].unpooled) {
      result.steady += 2 * std::sqrt(x.steady * y.steady);
    }
    return result;
  }
  if (const auto* reduce = std::get_if<Reduce>(&node.op)) return after(*reduce, input, x);
  if (const auto* softmax = std::get_if<Softmax>(&node.op)) return after(*softmax, input, x);
  if (std::holds_alternative<MatMul>(node.op)) {
    return product(x, (*this)[node.inputs[1]], static_cast<double>(input.back()));
  }
  if (std::holds_alternative<Normalize>(node.op)) {
    return scaled({0, x.steady, x.varying}, 1 / std::sqrt(x.steady + x.varying));
  }
  if (!std::holds_alternative<Concat>(node.op)) return x;
  Moments mixed{0, 0, 0};
  for (const ValueId value : node.inputs) {
    const Moments piece = (*this)[value];
    const double share = static_cast<double>(element_count(graph_.shape(value))) /
                         static_cast<double>(element_count(graph_.shape(node.output)));
    mixed.mean += share * piece.mean;
    mixed.steady += share * (piece.power() - piece.varying);
    mixed.varying += share * piece.varying;
  }
  mixed.steady = std::max(mixed.steady - mixed.mean * mixed.mean, 0.0);
  return mixed;
}

}  // namespace ridge
