// A window's taps are taken one at a time, each as one array expression over a whole line of the output.
#include <algorithm>

#include "kernels/providers/eigen/kernels.h"

namespace ridge::eigen {
namespace {

// One line of a channels-last output, and the input under it.
class Line {
 public:
  Line(const Problem& problem, const Binding& buffers, Index index)
      : in_(problem.inputs[0]), out_(problem.output), buffers_(buffers), index_(index) {}

  Index y() const { return index_ % out_.height; }

  // These pixels of the line, in the output or in a buffer of its shape.
  Matrix of(const Buffer& buffer, Range pixels) const {
    float* first = buffer.floats() + (index_ * out_.width + pixels.begin) * buffer.pixel_stride;
    return {first, pixels.size(), out_.channels, buffer.pixel_stride};
  }
  Matrix of(const Buffer& buffer) const { return of(buffer, {0, out_.width}); }

  // Calls visit(tap, source, result) with the pixels for which each tap is inside the input.
  template <class Visit>
  void for_taps(const Window& window, const Visit& visit) const {
    const auto& [down, across] = window;
    const Buffer& input = buffers_.inputs[0];
    const Range lines = down.taps_within(y(), {0, in_.height});
    for (Index ky = lines.begin; ky < lines.end; ++ky) {
      const Index line_start = (index_ / out_.height * in_.height + down.source(y(), ky)) * in_.width;
      for (Index kx = 0; kx < across.kernel; ++kx) {
        const Range pixels{outputs_before(across, kx, 0), outputs_before(across, kx, in_.width)};
        if (pixels.size() == 0) continue;
        const Matrix source{input.floats() + (line_start + across.source(pixels.begin, kx)) * input.pixel_stride,
                            pixels.size(), in_.channels, across.stride * input.pixel_stride};
        visit(ky * across.kernel + kx, source, of(buffers_.output, pixels));
      }
    }
  }

 private:
  Index outputs_before(const Slide& across, Index tap, Index position) const {
    return std::min(divide_up(std::max(position - across.source(0, tap), Index{0}), across.stride), out_.width);
  }

  ImageShape in_;
  ImageShape out_;
  const Binding& buffers_;
  Index index_;
};

template <class Body>
KernelPtr make_sliding_kernel(const Request& request, Body body) {
  KernelTraits traits = uniform_traits("array", request.problem, Layout::channels_last);
  traits.strided = true;
  const Problem& problem = request.problem;
  const Index lines = problem.output[0] * problem.output[2];
  const Index line_cost = problem.operations() / lines;
  return make_kernel(traits, [=, &threads = request.threads](const Binding& buffers) {
    threads.for_ranges(lines, line_cost, [&](Range range) {
      for (Index line = range.begin; line < range.end; ++line) body(Line(problem, buffers, line), buffers);
    });
  });
}

}  // namespace

KernelPtr prepare_depthwise(const Conv& conv, const Request& request) {
  const Constant by_tap = request.parameters.weights.value().transposed();
  return make_sliding_kernel(
      request, [conv, epilogue = request.problem.basic_epilogue(), weights = by_tap.values(),
                bias = request.parameters.bias_values()](const Line& line, const Binding& buffers) {
        routines().start_rows(bias.data(), epilogue.residual ? line.of(buffers.inputs[1]) : Matrix{},
                              line.of(buffers.output));
        line.for_taps(conv.window, [&](Index tap, const Matrix& source, const Matrix& result) {
          routines().add_scaled(source, &weights[tap * conv.channels], result);
        });
        activate(epilogue.activation, line.of(buffers.output));
      });
}

KernelPtr prepare_pool(const Pool& pool, const Request& request) {
  const ImageShape in(request.problem.inputs[0]);
  const std::vector<float> start(in.channels, pool.kind == Pool::max ? -Activation::kUnbounded : 0);
  return make_sliding_kernel(request, [=](const Line& line, const Binding& buffers) {
    const Matrix whole = line.of(buffers.output);
    routines().start_rows(start.data(), {}, whole);
    line.for_taps(pool.window, [&](Index, const Matrix& source, const Matrix& result) {
      (pool.kind == Pool::max ? routines().keep_larger : routines().add)(source, result);
    });
    for (Index x = 0; x < whole.rows && pool.kind == Pool::average; ++x) {
      const Index divisor = pool.divisor(0, line.y(), in.height) * pool.divisor(1, x, in.width);
      routines().scale(1 / static_cast<float>(divisor), line.of(buffers.output, {x, x + 1}));
    }
  });
}

}  // namespace ridge::eigen
