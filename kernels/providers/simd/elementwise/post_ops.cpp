#include "kernels/providers/simd/elementwise/post_ops.h"

#include "kernels/providers/simd/elementwise/elementwise.h"

namespace ridge::simd {

bool ExtraPostOps::can_fuse(const Problem& problem) {
  const Shapes operands = Shapes(problem.inputs).last(operand_count(problem.epilogue));
  const bool is_dynamic =
      std::holds_alternative<DynamicGemm>(problem.op) || std::holds_alternative<DynamicConv>(problem.op);
  return problem.precision == Precision::f32 && (uses_gemm(problem) || is_dynamic) &&
         std::ranges::count(operands, problem.output) == std::ssize(operands);
}

ExtraPostOps::ExtraPostOps(const Problem& problem)
    : row_length_(has_channels_at_end(problem.op) ? problem.output.back() : 0) {
  const Epilogue basic = problem.basic_epilogue().list();
  std::size_t operand = problem.operator_inputs().size() + operand_count(basic);
  for (const PostOp& post_op : std::span(problem.epilogue).subspan(basic.size())) {
    if (post_op.has_operand()) {
      passes_.push_back({operand++, post_op.kind == PostOp::add ? Binary::add : Binary::multiply});
    } else if (post_op.kind == PostOp::apply) {
      passes_.push_back({.function = post_op.function});
    } else if (!passes_.empty() && passes_.back().operand && passes_.back().activation.kind == Activation::none) {
      passes_.back().activation = post_op.activation;
    } else {
      passes_.push_back({.activation = post_op.activation});
    }
  }
}

void ExtraPostOps::apply(const Binding& buffers, const Rows& rows, Range columns) const {
  const Index stride = row_stride(buffers.output);
  apply(buffers, rows, columns, buffers.output.floats() + rows.first * stride, stride);
}

void ExtraPostOps::apply(const Binding& buffers, const Rows& rows, Range columns, float* output,
                         Index output_stride) const {
  const Index output_step = rows.step * output_stride;
  output += columns.begin;
  for (const Pass& pass : passes_) {
    Plane plane{.outer = {rows.count, output_step, output_step, output_step},
                .inner = {columns.size(), 1, 1, 1},
                .target = output,
                .first = output,
                .second = output};
    if (pass.operand) {
      const Buffer& operand = buffers.inputs[*pass.operand];
      plane.outer.second = rows.step * row_stride(operand);
      plane.second = operand.floats() + rows.first * row_stride(operand) + columns.begin;
    }
    if (output_step == columns.size() && plane.outer.second == columns.size()) {  // the rows are one run
      plane.inner.count *= std::exchange(plane.outer.count, 1);
    }
    if (pass.operand) {
      combine(pass.kind, pass.activation, plane);
    } else if (pass.function) {
      apply_function(*pass.function, plane);
    } else {
      activate(pass.activation, plane);
    }
  }
}

}  // namespace ridge::simd
