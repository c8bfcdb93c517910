#include "kernels/providers/reference/arithmetic.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

#include "support/numeric/blocks.h"

namespace ridge::reference {
namespace {

double combine(Binary::Kind kind, double x, double y) {
  switch (kind) {
    case Binary::add: break;
    case Binary::subtract: return x - y;
    case Binary::multiply: return x * y;
    case Binary::divide: return x / y;
    case Binary::max: return std::max(x, y);
    case Binary::min: return std::min(x, y);
    case Binary::prelu: return x < 0 ? x * y : x;
  }
  return x + y;
}

// Applies the epilogue and stores one output.
void finish(const Context& context, const Binding& buffers, Index position, double result) {
  const Problem& problem = context.problem;
  std::size_t input = problem.operator_inputs().size();
  for (const PostOp& post_op : problem.epilogue) {
    if (post_op.has_operand()) {
      const double operand = buffers.inputs[input].floats()[broadcast_position(problem, input, position)];
      result = post_op.kind == PostOp::add ? result + operand : result * operand;
      ++input;
    } else if (post_op.kind == PostOp::apply) {
      result = apply(post_op.function, static_cast<float>(result));  // a function with steps must see the f32
    } else {
      result = activate(post_op.activation, result);
    }
  }
  buffers.output.floats()[position] = static_cast<float>(result);
}

// Sets each output to result(its position), on all threads.
template <class Result>
void each_output(const Context& context, const Binding& buffers, const Result& result) {
  context.threads.for_ranges(element_count(context.problem.output), 64, [&](Range positions) {
    for (Index i = positions.begin; i < positions.end; ++i) finish(context, buffers, i, result(i));
  });
}

// A convolution accumulates this many output channels of a pixel side by side, so that the compiler can vectorise the
// loop and an input is read once for all of them.
constexpr Index kChannelsAtOnce = 8;
using Accumulators = std::array<double, kChannelsAtOnce>;

// `image` is the first input plane of a group, and `filters` are those of the channels being computed.
Accumulators convolve_pixel(const Conv& conv, const ImageShape& in, const float* image,
                            const std::array<const float*, kChannelsAtOnce>& filters, Index y, Index x) {
  const auto& [down, across] = conv.window;
  Accumulators accumulators{};
  for (Index ky = 0; ky < down.kernel; ++ky) {
    const Index iy = y * down.stride + ky * down.dilation - down.pad_before;
    for (Index kx = 0; kx < across.kernel; ++kx) {
      const Index ix = x * across.stride + kx * across.dilation - across.pad_before;
      if (iy < 0 || iy >= in.height || ix < 0 || ix >= in.width) continue;
      for (Index c = 0; c < in.channels / conv.groups; ++c) {
        const double value = image[(c * in.height + iy) * in.width + ix];
        const Index tap = (c * down.kernel + ky) * across.kernel + kx;
        for (Index i = 0; i < kChannelsAtOnce; ++i) accumulators[i] += value * filters[i][tap];
      }
    }
  }
  return accumulators;
}

// A piece of the weights is dequantised once for many rows.
void multiply_by_stored(const Gemm& gemm, const Context& context, const Binding& buffers) {
  constexpr Index kRowsAtOnce = 64;
  const Index depth = context.problem.inputs[0].back();
  const Index rows = buffers.rows_in_use(element_count(context.problem.output) / gemm.columns);
  const auto multiply = [&](Index column, Index first_row, std::span<double> sums) {
    std::ranges::fill(sums, context.bias[column]);
    std::array<float, kLongestBlock> piece;
    for (Index first = 0; first < depth; first += kLongestBlock) {
      const std::span<float> weights = std::span(piece).first(std::min<Index>(kLongestBlock, depth - first));
      const Index offset = stored_size(context.stored_type, column * depth + first);
      traits_of(context.stored_type).to_floats(&context.stored_weights[offset], weights);
      const float* x = buffers.inputs[0].floats() + first_row * depth + first;
      for (double& sum : sums) {
        sum = std::transform_reduce(weights.begin(), weights.end(), x, sum, std::plus(), std::multiplies<double>());
        x += depth;
      }
    }
  };
  context.threads.for_ranges(gemm.columns, depth, [&](Range columns) {
    std::array<double, kRowsAtOnce> sums;
    for (Index column = columns.begin; column < columns.end; ++column) {
      for (Index row = 0; row < rows; row += kRowsAtOnce) {
        const Index count = std::min(kRowsAtOnce, rows - row);
        multiply(column, row, std::span(sums).first(count));
        for (Index i = 0; i < count; ++i) finish(context, buffers, (row + i) * gemm.columns + column, sums[i]);
      }
    }
  });
}

}  // namespace

double activate(const Activation& activation, double x) {
  const double a = activation.a;
  const double b = activation.b;
  switch (activation.kind) {
    case Activation::none: break;
    case Activation::clamp: return std::clamp(x, a, b);
    case Activation::leaky: return x < 0 ? a * x : x;
    case Activation::hard_sigmoid: return std::clamp(a * x + b, 0.0, 1.0);
    case Activation::hard_swish: return x * std::clamp(a * x + b, 0.0, 1.0);
    case Activation::sigmoid: return 1 / (1 + std::exp(-x));
    case Activation::swish: return x / (1 + std::exp(-x));
    case Activation::tanh: return std::tanh(x);
    case Activation::exp: return std::exp(x);
  }
  return x;
}

double apply(const Unary& unary, double x) {
  const auto softplus = [x] { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); };
  switch (unary.kind) {
    case Unary::abs: break;
    case Unary::sqrt: return std::sqrt(x);
    case Unary::reciprocal: return 1 / x;
    case Unary::power: return std::pow(x, unary.a);
    case Unary::log: return std::log(x);
    case Unary::erf: return std::erf(x);
    case Unary::gelu: return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Unary::gelu_tanh: return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
    case Unary::elu: return x < 0 ? unary.a * std::expm1(x) : x;
    case Unary::softplus: return softplus();
    case Unary::mish: return x * std::tanh(softplus());
    case Unary::floor: return std::floor(x);
    case Unary::ceil: return std::ceil(x);
    case Unary::round: return std::nearbyint(x);
    case Unary::sign: return x == 0 ? 0 : std::copysign(1.0, x);
    case Unary::sin: return std::sin(x);
    case Unary::cos: return std::cos(x);
  }
  return std::abs(x);
}

void compute(const Conv& conv, const Context& context, const Binding& buffers) {
  const ImageShape in(context.problem.inputs[0]);
  const ImageShape out(context.problem.output);
  const Index filter_size = std::ssize(context.weights) / out.channels;
  const Index group_outputs = out.channels / conv.groups;
  const Index channel_blocks = divide_up(group_outputs, kChannelsAtOnce);
  context.threads.for_each(out.batch * conv.groups * channel_blocks, [&](Index task) {
    const Index item = task / channel_blocks / conv.groups;
    const Index group = task / channel_blocks % conv.groups;
    const Index first = group * group_outputs + task % channel_blocks * kChannelsAtOnce;
    const Index count = std::min(kChannelsAtOnce, (group + 1) * group_outputs - first);
    const float* image =
        buffers.inputs[0].floats() + (item * in.channels + group * in.channels / conv.groups) * in.height * in.width;
    std::array<const float*, kChannelsAtOnce> filters{};
    for (Index i = 0; i < kChannelsAtOnce; ++i) filters[i] = &context.weights[(first + i % count) * filter_size];

    for (Index pixel = 0; pixel < out.height * out.width; ++pixel) {
      const Accumulators accumulators = convolve_pixel(conv, in, image, filters, pixel / out.width, pixel % out.width);
      for (Index i = 0; i < count; ++i) {
        const Index plane = item * out.channels + first + i;
        finish(context, buffers, plane * out.height * out.width + pixel, accumulators[i] + context.bias[first + i]);
      }
    }
  });
}

void compute(const Gemm& gemm, const Context& context, const Binding& buffers) {
  if (!context.stored_weights.empty()) return multiply_by_stored(gemm, context, buffers);
  const Index depth = context.problem.inputs[0].back();
  each_output(context, buffers, [&](Index position) {
    const float* row = buffers.inputs[0].floats() + position / gemm.columns * depth;
    const float* weights = &context.weights[position % gemm.columns * depth];
    double sum = context.bias[position % gemm.columns];
    for (Index k = 0; k < depth; ++k) sum += static_cast<double>(row[k]) * weights[k];
    return sum;
  });
}

// Each input is scattered into a plane of accumulators, as in the definition.
void compute(const Deconv& deconv, const Context& context, const Binding& buffers) {
  const ImageShape in(context.problem.inputs[0]);
  const ImageShape out(context.problem.output);
  const Slide& down = deconv.window[0];
  const Slide& across = deconv.window[1];
  const Index group_inputs = in.channels / deconv.groups;
  const Index taps = down.kernel * across.kernel;
  context.threads.for_each(out.batch * out.channels, [&](Index plane) {
    const Index channel = plane % out.channels;
    const Index first_input =
        plane / out.channels * in.channels + channel / (out.channels / deconv.groups) * group_inputs;
    std::vector<double> accumulators(out.height * out.width, context.bias[channel]);
    for (Index i = 0; i < group_inputs * in.height * in.width; ++i) {
      const double value = buffers.inputs[0].floats()[first_input * in.height * in.width + i];
      const float* filter = &context.weights[(channel * group_inputs + i / (in.height * in.width)) * taps];
      const Index left = across.source(i % in.width);
      for (Index ky = 0; ky < down.kernel; ++ky) {
        const Index y = down.source(i / in.width % in.height, ky);
        for (Index kx = 0; kx < across.kernel && y >= 0 && y < out.height; ++kx) {
          const Index x = left + kx * across.dilation;
          if (x >= 0 && x < out.width) accumulators[y * out.width + x] += value * filter[ky * across.kernel + kx];
        }
      }
    }
    for (Index i = 0; i < std::ssize(accumulators); ++i) {
      finish(context, buffers, plane * std::ssize(accumulators) + i, accumulators[i]);
    }
  });
}

void compute(const MatMul& /*matmul*/, const Context& context, const Binding& buffers) {
  const Shape& output = context.problem.output;
  const Index depth = context.problem.inputs[0].back();
  const Index columns = output.back();
  const Index area = output[output.size() - 2] * columns;
  each_output(context, buffers, [&](Index position) {
    const float* row = buffers.inputs[0].floats() + position / columns * depth;
    const float* column = buffers.inputs[1].floats() + position / area * depth * columns + position % columns;
    double sum = 0;
    for (Index k = 0; k < depth; ++k) sum += static_cast<double>(row[k]) * column[k * columns];
    return sum;
  });
}

void compute(const Unary& unary, const Context& context, const Binding& buffers) {
  each_output(context, buffers, [&](Index i) { return apply(unary, buffers.inputs[0].floats()[i]); });
}

void compute(const Reduce& reduce, const Context& context, const Binding& buffers) {
  constexpr std::array kSteps = {Binary::add, Binary::add, Binary::max, Binary::min, Binary::multiply};
  const Shape& shape = context.problem.inputs[0];
  const Index stride = stride_of(shape, reduce.axes.end - 1);
  const Index length = element_count(shape) / element_count(context.problem.output);
  each_output(context, buffers, [&](Index position) {
    const float* line = buffers.inputs[0].floats() + position / stride * length * stride + position % stride;
    double result = line[0];
    for (Index i = 1; i < length; ++i) result = combine(kSteps.at(reduce.kind), result, line[i * stride]);
    return reduce.kind == Reduce::mean ? result / static_cast<double>(length) : result;
  });
}

void compute(const Normalize& normalize, const Context& context, const Binding& buffers) {
  const Index length = stride_of(context.problem.output, normalize.axis - 1);
  context.threads.for_each(element_count(context.problem.output) / length, [&](Index index) {
    const std::span<const float> line(buffers.inputs[0].floats() + index * length, length);
    double mean = 0;
    double variance = 0;
    for (const double value : line) mean += value / static_cast<double>(length);
    for (const double value : line) variance += (value - mean) * (value - mean) / static_cast<double>(length);
    for (Index i = 0; i < length; ++i) {
      finish(context, buffers, index * length + i, (line[i] - mean) / std::sqrt(variance + normalize.epsilon));
    }
  });
}

void compute(const Pool& pool, const Context& context, const Binding& buffers) {
  const ImageShape in(context.problem.inputs[0]);
  const ImageShape out(context.problem.output);
  const Slide& down = pool.window[0];
  const Slide& across = pool.window[1];
  each_output(context, buffers, [&](Index position) {
    const float* plane = buffers.inputs[0].floats() + position / (out.height * out.width) * in.height * in.width;
    double largest = -HUGE_VAL;
    double sum = 0;
    double counted = 0;
    for (Index ky = 0; ky < down.kernel; ++ky) {
      const Index iy = position / out.width % out.height * down.stride + ky * down.dilation - down.pad_before;
      for (Index kx = 0; kx < across.kernel; ++kx) {
        const Index ix = position % out.width * across.stride + kx * across.dilation - across.pad_before;
        if (iy >= 0 && iy < in.height && ix >= 0 && ix < in.width) {
          largest = std::max<double>(largest, plane[iy * in.width + ix]);
          sum += plane[iy * in.width + ix];
          ++counted;
        } else if (pool.count_padding && iy < in.height + down.pad_after - pool.overhang[0] &&
                   ix < in.width + across.pad_after - pool.overhang[1]) {
          ++counted;
        }
      }
    }
    return pool.kind == Pool::max ? largest : sum / counted;
  });
}

void compute(const Activation& activation, const Context& context, const Binding& buffers) {
  each_output(context, buffers, [&](Index i) { return activate(activation, buffers.inputs[0].floats()[i]); });
}

void compute(const Binary& binary, const Context& context, const Binding& buffers) {
  const auto operand = [&](int input, Index position) {
    return buffers.inputs[input].floats()[broadcast_position(context.problem, input, position)];
  };
  each_output(context, buffers, [&](Index i) { return combine(binary.kind, operand(0, i), operand(1, i)); });
}

void compute(const Lrn& lrn, const Context& context, const Binding& buffers) {
  const ImageShape in(context.problem.inputs[0]);
  const Index plane = in.height * in.width;
  const float* input = buffers.inputs[0].floats();
  each_output(context, buffers, [&](Index position) {
    const Index channel = position / plane % in.channels;
    double squares = 0;
    for (Index near = -lrn.size / 2; near <= lrn.size / 2; ++near) {
      if (channel + near < 0 || channel + near >= in.channels) continue;
      const double value = input[position + near * plane];
      squares += value * value;
    }
    return input[position] / std::pow(lrn.bias + lrn.alpha * squares / static_cast<double>(lrn.size), lrn.beta);
  });
}

void compute(const Softmax& softmax, const Context& context, const Binding& buffers) {
  const Shape& shape = context.problem.output;
  const Index length = shape[softmax.axis];
  const Index stride = stride_of(shape, softmax.axis);
  for (Index line = 0; line < element_count(shape) / length; ++line) {
    const Index start = line / stride * length * stride + line % stride;
    const auto input = [&](Index i) -> double { return buffers.inputs[0].floats()[start + i * stride]; };
    double largest = input(0);
    for (Index i = 1; i < length; ++i) largest = std::max(largest, input(i));
    double sum = 0;
    for (Index i = 0; i < length; ++i) sum += std::exp(input(i) - largest);
    for (Index i = 0; i < length; ++i) finish(context, buffers, start + i * stride, std::exp(input(i) - largest) / sum);
  }
}

void compute(const Resize& resize, const Context& context, const Binding& buffers) {
  const ImageShape in(context.problem.inputs[0]);
  const ImageShape out(context.problem.output);
  each_output(context, buffers, [&](Index position) {
    const float* plane = buffers.inputs[0].floats() + position / (out.height * out.width) * in.height * in.width;
    const auto at = [&](double y, double x) -> double {
      return plane[static_cast<Index>(y) * in.width + static_cast<Index>(x)];
    };
    const double y = resize.source(0, position / out.width % out.height, in.height);
    const double x = resize.source(1, position % out.width, in.width);
    const auto along = [&](double row) { return std::lerp(at(row, x), at(row, std::ceil(x)), x - std::floor(x)); };
    return std::lerp(along(y), along(std::ceil(y)), y - std::floor(y));
  });
}

}  // namespace ridge::reference
