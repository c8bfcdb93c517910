#include <optional>
#include <span>
#include <vector>

#include "kernels/providers/opencl/arguments.h"
#include "kernels/providers/opencl/kernels.h"
#include "kernels/providers/opencl/operators/nests.h"
#include "support/system/memory.h"

namespace ridge::opencl {
namespace {

// Where each matrix of the output starts, and the two that make it.
std::vector<Steps> list_pairs(const Problem& problem) {
  const Shape& shape = problem.output;
  const Shape left = broadcast_strides(problem.inputs[0]);
  const Shape right = broadcast_strides(problem.inputs[1]);
  std::vector<Steps> pairs;
  const Index area = shape.end()[-2] * shape.back();
  for (Index start = 0; start < element_count(shape); start += area) {
    Index first = 0;
    Index second = 0;
    for (Index axis = std::ssize(shape) - 3, rest = start / area; axis >= 0; rest /= shape[axis--]) {
      first += rest % shape[axis] * left[axis];
      second += rest % shape[axis] * right[axis];
    }
    pairs.push_back({start, first, second});
  }
  return pairs;
}

}  // namespace

KernelPtr prepare(const MatMul& matmul, const Request& request, const KernelVariant& variant) {
  const Problem& problem = request.problem;
  const Index rows = problem.output.end()[-2];
  const Index columns = problem.output.back();
  const Index depth = matmul.depth(problem.inputs);
  const Index width = variant.width_within(columns);
  const Index tile_rows = variant.gpu || variant.register_width < 16 ? 4 : 8;
  Session& session = session_of(request);
  KernelTraits traits = uniform_traits(variant.name() + " matmul", problem, Layout::channels_first);

  // Each tile of rows would gather a transposed right operand anew. For more than a few, one copy is faster.
  std::optional<Copier> copier;
  const Index right_floats = element_count(problem.inputs[1]);
  if (matmul.transposes_right && rows > 2 * tile_rows) {
    copier.emplace(session, variant, DataType::f32);
    traits.scratch_bytes = right_floats * kFloatBytes;
  }
  Program& program = session.programs().get({"matmul",
                                             variant.group(),
                                             width,
                                             {{"ROWS", tile_rows},
                                              {"TRANSPOSES_LEFT", matmul.transposes_left ? 1 : 0},
                                              {"TRANSPOSES_RIGHT", matmul.transposes_right && !copier ? 1 : 0}}});
  const std::vector<Steps> starts = list_pairs(problem);
  const auto pairs = session.make_constant(std::as_bytes(std::span(starts)));
  const Index tasks = std::ssize(starts) * divide_up(rows, tile_rows) * divide_up(columns, width);
  return make_queued_kernel(request, traits, [=, &session, &program](const Binding& buffers) {
    const Buffer& left = buffers.inputs[0];
    const Buffer& right = copier ? buffers.scratch : buffers.inputs[1];
    Launches launches;
    if (copier) {
      const Index area = depth * columns;
      const Move swap{.input = 1,
                      .loops = make_loops({right_floats / area, depth, columns}, {area, columns, 1}, {area, 1, depth})};
      launches.push_back(copier->launch(swap, buffers.inputs[1], right));
    }
    const Matrices matrices{{offset_of(buffers.output), offset_of(left), offset_of(right)}, rows, depth, columns};
    launches.emplace_back(session, program, tasks, buffers.output, left, right, matrices, *pairs);
    return launches;
  });
}

}  // namespace ridge::opencl
