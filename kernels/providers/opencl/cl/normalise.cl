// Normalises each line, which an RMS norm does without making it CENTRED. The first COEFFICIENTS of a scale and a shift
// follow.

INLINE Vector coefficients_at(global const float* from, const struct Coefficients place, const struct Line line,
                              int i) {
  return place.step == 0 ? (Vector)from[place.offset]
                         : gather(from, place.offset + i, 1, 0, min(WIDTH, line.length - i));
}

KERNEL normalise(int tasks, global float* output, global const float* input, const struct AxisLines lines,
                 float epsilon, global const float* scales, const struct Coefficients scale, global const float* shifts,
                 const struct Coefficients shift) {
  local float shared[GROUP];
  const struct Line line = find_line(tasks, lines);
  input += lines.input;
  const float mean = CENTRED ? fold_line(kAdd, input, line, shared) / lines.length : 0;
  Vector squares = 0;
  EACH_OWN_VECTOR(line) {
    const Vector distance = load_at(input, line, i) - mean;
    squares = fold_in(kAdd, squares, distance * distance, line, i);
  }
  const float factor = rsqrt(across_group(kAdd, squares, shared) / lines.length + epsilon);
  EACH_OWN_VECTOR(line) {
    Vector value = (load_at(input, line, i) - mean) * factor;
    if (COEFFICIENTS > 0) value *= coefficients_at(scales, scale, line, i);
    if (COEFFICIENTS > 1) value += coefficients_at(shifts, shift, line, i);
    store_at(value, output + lines.output, line, i);
  }
}
