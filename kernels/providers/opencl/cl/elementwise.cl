INLINE Vector combine(int operation, Vector x, Vector y) {
  switch (operation) {
    case kAdd: return x + y;
    case kSubtract: return x - y;
    case kMultiply: return x * y;
    case kDivide: return quotient(x, y);
    case kMax: return at_least(x, y);
    case kMin: return at_most(x, y);
    default: return x < 0 ? x * y : x;
  }
}

INLINE Vector operand(const struct Tensor tensor, int at, int step, int count) {
  return step == 0 ? broadcast(tensor, at) : gather(tensor, at, step, 0, count);
}

// A residual has the same strides as the output.
KERNEL elementwise(const struct Header header, TENSOR(output), TENSOR(first), TENSOR(second), TENSOR(residual),
                   const struct Nest nest, int operation, const struct PostOps post_ops) {
  OPEN(output, 0);
  OPEN(first, 1);
  OPEN(second, 2);
  OPEN(residual, 3);
  FOR_PATCH(header.tasks, nest, {
    Vector value = operand(first, at.first, step.first, count);
    if (operation != kFirst) value = combine(operation, value, operand(second, at.second, step.second, count));
    if (post_ops.has_residual) value += gather(residual, at.target, step.target, 0, count);
    scatter(activate(value, post_ops), output, at.target, step.target, 0, count);
  })
}
