// Normalises each line, which an RMS norm does without making it CENTRED. The first COEFFICIENTS of a scale and a shift
// follow. Each is a line, or with a step of 0 a single value.

INLINE Vector coefficients_at(const struct Tensor coefficients, int step, const struct Line line, int i) {
  return step == 0 ? broadcast(coefficients, 0) : gather(coefficients, i, 1, 0, min(WIDTH, line.length - i));
}

KERNEL normalise(const struct Header header, TENSOR(output), TENSOR(input), const struct AxisLines lines, float epsilon,
                 TENSOR(scale), int scale_step, TENSOR(shift), int shift_step) {
  local float shared[GROUP];
  OPEN(output, 0);
  OPEN(input, 1);
  OPEN(scale, 2);
  OPEN(shift, 3);
  struct Line line = find_line(header.tasks, lines);
  line.step = 1;  // as it always is, but saying so shortens the loops
  const float mean = CENTRED ? fold_line(kAdd, input, line, shared) / lines.length : 0;
  Vector squares = 0;
  EACH_OWN_VECTOR(line) {
    const Vector distance = load_at(input, line, i) - mean;
    squares = fold_in(kAdd, squares, distance * distance, line, i);
  }
  const float factor = rsqrt(across_team(kAdd, squares, line.team, shared) / lines.length + epsilon);
  EACH_OWN_VECTOR(line) {
    Vector value = (load_at(input, line, i) - mean) * factor;
    if (COEFFICIENTS > 0) value *= coefficients_at(scale, scale_step, line, i);
    if (COEFFICIENTS > 1) value += coefficients_at(shift, shift_step, line, i);
    store_at(value, output, line, i);
  }
}
