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
  const auto row_stride = [&](const Buffer& buffer) { return row_length_ > 0 ? row_length_ : buffer.pixel_stride; };
  const auto start = [&](const Buffer& buffer) {
    return buffer.floats() + rows.first * row_stride(buffer) + columns.begin;
  };
  const Index output_step = rows.step * row_stride(buffers.output);
  for (const Pass& pass : passes_) {
    const Buffer& operand = pass.operand ? buffers.inputs[*pass.operand] : buffers.output;
    Plane plane{.outer = {rows.count, output_step, output_step, rows.step * row_stride(operand)},
                .inner = {columns.size(), 1, 1, 1},
                .target = start(buffers.output),
                .first = start(buffers.output),
                .second = start(operand)};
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
