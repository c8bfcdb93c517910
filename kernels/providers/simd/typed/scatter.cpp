#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>

#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/typed/arithmetic.h"
#include "kernels/providers/simd/typed/chunks.h"

namespace ridge::simd {
namespace {

void update_reals(Scatter::Kind kind, float* row, const float* updates, Index count) {
  const auto apply = [&](const auto& function) { std::transform(row, row + count, updates, row, function); };
  switch (kind) {
    case Scatter::add: return apply(std::plus());
    case Scatter::multiply: return apply(std::multiplies());
    case Scatter::max: return apply([](float x, float y) { return y > x || std::isnan(y) ? y : x; });
    default: return apply([](float x, float y) { return y < x || std::isnan(y) ? y : x; });
  }
}

void update_row(Scatter::Kind kind, DataType type, std::byte* row, const std::byte* updates, Index count) {
  constexpr std::array kSteps = {Binary::add, Binary::add, Binary::multiply, Binary::max, Binary::min};
  const Index bytes = stored_size(type);
  if (kind == Scatter::replace) {
    std::memcpy(row, updates, count * bytes);
  } else if (type == DataType::f32) {
    update_reals(kind, reinterpret_cast<float*>(row), reinterpret_cast<const float*>(updates), count);
  } else {
    for (Index first = 0; first < count; first += kChunkLength) {
      const Index length = std::min(kChunkLength, count - first);
      IntegerChunk x(type, row + first * bytes, length);
      IntegerChunk y(type, updates + first * bytes, length);
      combine_integers(kSteps.at(kind), type, x.values(), y.values());
      x.store(type, row + first * bytes);
    }
  }
}

}  // namespace

// A position may come twice, so the updates run in order, on one thread.
KernelPtr prepare(const Scatter& scatter, const Request& request) {
  const Problem& problem = request.problem;
  const DataType type = problem.output_encoding().type;
  const Index rows = problem.output[0];
  const Index width = element_count(problem.output) / rows;
  const Index row_bytes = stored_size(type, width);
  const Index count = problem.inputs[Scatter::kIndexInput][0];
  return make_kernel(uniform_traits("rows", problem, Layout::channels_first), [=](const Binding& buffers) {
    const auto* indices = buffers.inputs[Scatter::kIndexInput].as<std::int64_t>();
    auto* output = buffers.output.as<std::byte>();
    std::memcpy(output, buffers.inputs[0].data, rows * row_bytes);
    for (Index i = 0; i < count; ++i) {
      update_row(scatter.kind, type, output + Gather::position(indices[i], rows) * row_bytes,
                 buffers.inputs[2].as<std::byte>() + i * row_bytes, width);
    }
  });
}

}  // namespace ridge::simd
