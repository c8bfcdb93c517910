#include <algorithm>
#include <array>

#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/common/lines.h"
#include "kernels/providers/simd/typed/movement.h"

namespace ridge::simd {
namespace {

// In memory the tensors are [outer, length, inner], and a line is the `length` values at one place of [outer, inner].
struct RunningSums {
  CumSum op;
  Index length;
  Index inner;

  // Neighbouring lines are accumulated side by side.
  template <class Element, class Accumulator>
  void run(const Binding& buffers, Range lines) const {
    constexpr Index kMostNeighbours = 256;
    std::array<Accumulator, kMostNeighbours> totals;
    for (Index line = lines.begin; line < lines.end;) {
      const Index count = std::min({kMostNeighbours, inner - line % inner, lines.end - line});
      const Index first = line / inner * length * inner + line % inner;
      std::fill_n(totals.begin(), count, Accumulator{0});
      for (Index step = 0; step < length; ++step) {
        const Index start = first + (op.reverse ? length - 1 - step : step) * inner;
        const Element* terms = buffers.inputs[0].as<Element>() + start;
        Element* sums = buffers.output.as<Element>() + start;
        for (Index i = 0; i < count; ++i) {
          const Accumulator before = totals[i];
          totals[i] += terms[i];
          sums[i] = static_cast<Element>(op.exclusive ? before : totals[i]);
        }
      }
      line += count;
    }
  }
};

}  // namespace

// Integers are summed unsigned, where they wrap. Real numbers are summed in double, so a long line loses no accuracy.
KernelPtr prepare(const CumSum& sum, const Request& request) {
  const Problem& problem = request.problem;
  const Layout layout = convenient_layout(request);
  const RunningSums sums{sum, problem.output[sum.axis], dense_stride(problem.output, layout, sum.axis)};
  const Index lines = element_count(problem.output) / sums.length;
  const DataType type = problem.output_encoding().type;
  return make_kernel(uniform_traits("scan", problem, layout), [=, &threads = request.threads](const Binding& buffers) {
    threads.for_ranges(lines, sums.length, [&](Range own) {
      if (type == DataType::f32) return sums.run<float, double>(buffers, own);
      with_bits(stored_size(type), [&]<class Bits>(Bits /*bits*/) { sums.run<Bits, Bits>(buffers, own); });
    });
  });
}

}  // namespace ridge::simd
