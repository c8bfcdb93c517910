#include "kernels/providers/opencl/arguments.h"
#include "kernels/providers/opencl/kernels.h"

namespace ridge::opencl {

KernelPtr prepare(const MatMul& /*matmul*/, const Request& request, const KernelVariant& variant) {
  const Shape& output = request.problem.output;
  const Index rows = output.end()[-2];
  const Index columns = output.back();
  const Index width = variant.width_within(columns);
  const Index tile_rows = variant.gpu || variant.register_width < 16 ? 4 : 8;
  Session& session = session_of(request);
  Program& program = session.programs().get({"matmul", variant.group(), width, {{"ROWS", tile_rows}}});
  const Index tasks = element_count(output) / (rows * columns) * divide_up(rows, tile_rows) * divide_up(columns, width);
  const Index depth = request.problem.inputs[0].back();
  return make_queued_kernel(
      request, uniform_traits(variant.name() + " matmul", request.problem, Layout::channels_first),
      [=, &session, &program](const Binding& buffers) {
        const Buffer& left = buffers.inputs[0];
        const Buffer& right = buffers.inputs[1];
        const Matrices matrices{{offset_of(buffers.output), offset_of(left), offset_of(right)}, rows, depth, columns};
        return one_launch(session, program, tasks, buffers.output, left, right, matrices);
      });
}

}  // namespace ridge::opencl
