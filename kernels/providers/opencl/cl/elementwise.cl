INLINE Vector combine(int operation, Vector x, Vector y) {
  switch (operation) {
    case kAdd: return x + y;
    case kSubtract: return x - y;
    case kMultiply: return x * y;
    case kDivide: return x / y;
    case kMax: return at_least(x, y);
    case kMin: return at_most(x, y);
    default: return x < 0 ? x * y : x;
  }
}

INLINE Vector operand(global const float* from, int offset, int step, int lanes) {
  return step == 0 ? (Vector)from[offset] : gather(from, offset, step, 0, lanes);
}

// A residual has the same strides as the target.
KERNEL elementwise(int tasks, global float* target, global const float* first, global const float* second,
                   global const float* residual, const struct Nest nest, int operation, const struct PostOps post_ops) {
  const int task = task_index();
  if (task >= tasks) return;
  const struct Patch patch = find_patch(task, &nest);
  const struct Steps step = nest.steps[0];
  for (int row = 0; row < patch.rows; ++row) {
    for (int column = 0; column < patch.columns; column += WIDTH) {
      const struct Steps at = advanced(advanced(patch.start, nest.steps[1], row), step, column);
      const int lanes = min(WIDTH, patch.columns - column);
      Vector value = operand(first, at.first, step.first, lanes);
      if (operation != kFirst) value = combine(operation, value, operand(second, at.second, step.second, lanes));
      if (post_ops.has_residual) {
        value += gather(residual, post_ops.residual.offset + (at.target - nest.start.target), step.target, 0, lanes);
      }
      scatter(activate(value, post_ops), target, at.target, step.target, 0, lanes);
    }
  }
}
