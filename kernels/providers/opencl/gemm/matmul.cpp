// A matmul of two computed tensors: a GEMM whose weights are packed in each run or, for few rows, a kernel of its own.
#include <span>
#include <vector>

#include "kernels/providers/opencl/gemm/tiled_gemm.h"
#include "kernels/providers/opencl/kernels.h"
#include "support/system/memory.h"

namespace ridge::opencl {
namespace {

constexpr Index kFewRows = 4;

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

KernelPlan plan_unpacked(const MatMul& matmul, const Request& request, const KernelVariant& variant,
                         const Matrices& m) {
  Session& session = session_of(request);
  const Formats formats(request);
  const Index width = variant.width_within(m.columns.value());
  const ProgramSpec spec{"matmul",
                         variant.group(),
                         width,
                         {{"ROWS", kFewRows},
                          {"TRANSPOSES_LEFT", matmul.transposes_left ? 1 : 0},
                          {"TRANSPOSES_RIGHT", matmul.transposes_right ? 1 : 0}}};
  Program& program = session.programs().get(
      with_tensors(spec, {{"output", formats.output}, {"left", formats.input(0)}, {"right", formats.input(1)}}));
  const std::vector<Steps> starts = list_pairs(request.problem);
  const auto pairs = session.make_constant(std::as_bytes(std::span(starts)));
  const Index tasks = std::ssize(starts) * divide_up(m.rows.value(), kFewRows) * divide_up(m.columns.value(), width);
  return {uniform_traits(variant.name() + " matmul", request.problem, Layout::channels_first),
          [=, &session, &program](const Binding& buffers) {
            return one_launch(session, program, tasks, formats.output.at(buffers.output), formats.input_at(buffers, 0),
                              formats.input_at(buffers, 1), m, *pairs);
          }};
}

KernelPlan plan_packed(const MatMul& matmul, const Request& request, const KernelVariant& variant, const Matrices& m) {
  Session& session = session_of(request);
  const Formats formats(request);
  const Index rows = m.rows.value();
  const Index depth = m.depth.value();
  const Index columns = m.columns.value();
  std::vector<TiledGemm::Group> groups = list_pairs(request.problem);
  GemmShape shape = GemmShape::of_matrices(rows, depth, columns, std::ssize(groups));
  if (matmul.transposes_left) {  // it is then a channels-first image of one line
    shape = {ImageShape({1, depth, 1, rows}), ImageShape({1, columns, 1, rows}), {}, shape.groups, true};
  }
  shape.arithmetic.converts_input = formats.input(0).type != kF32;
  const Tiling tiling = choose_tiling(shape, variant, session.info());
  const Index matrix_panels = divide_up(columns, tiling.panel);
  for (TiledGemm::Group& group : groups) group.second = group.second.value() / (depth * columns) * matrix_panels;
  const TiledGemm gemm(session, shape, tiling, {formats.output, formats.input(0), formats.input(0)}, groups);

  const Index width = tiling.program.width;
  Program& packer = session.programs().get(
      with_tensors({"pack_panels", variant.group(), width}, {{"output", Format()}, {"input", formats.input(1)}}));
  const Index panels = element_count(request.problem.inputs[1]) / (depth * columns) * matrix_panels;
  const Index span = variant.gpu ? 1 : 1 + tiling.words;
  const Index tasks = panels * tiling.panel / width * divide_up(1 + tiling.words, span);
  const Index packed_bytes = round_up(panels * panel_bytes(shape, tiling), kCacheLine);
  KernelTraits traits = uniform_traits(variant.name() + " matmul", request.problem, Layout::channels_first);
  traits.scratch_bytes = packed_bytes + gemm.scratch_bytes();
  return {traits, [=, &session, &packer](const Binding& buffers) {
            Launches launches =
                one_launch(session, packer, tasks, Format().at(buffers.scratch), formats.input_at(buffers, 1), m,
                           Int(matmul.transposes_right ? 1 : 0), Int(tiling.panel), Int(tiling.words), Int(span));
            const Buffer& left = buffers.inputs[0];
            gemm.add_launches(launches, {buffers.output, left, left, advanced(buffers.scratch, packed_bytes)},
                              buffers.scratch, {0, shape.groups * matrix_panels});
            return launches;
          }};
}

}  // namespace

KernelPtr prepare(const MatMul& matmul, const Request& request, const KernelVariant& variant) {
  const Problem& problem = request.problem;
  const Matrices m{problem.output.end()[-2], matmul.depth(problem.inputs), problem.output.back()};
  const bool packs = m.rows.value() > 2 * kFewRows && m.columns.value() > kFewRows;
  return make_queued_kernel(request, (packs ? plan_packed : plan_unpacked)(matmul, request, variant, m));
}

}  // namespace ridge::opencl
