KERNEL normalise(int tasks, global float* output, global const float* input, const struct AxisLines lines,
                 float epsilon) {
  local float shared[GROUP];
  const struct Line line = find_line(tasks, lines);
  input += lines.input;
  const float mean = fold_line(kAdd, input, line, shared) / lines.length;
  Vector squares = 0;
  EACH_OWN_VECTOR(line) {
    const Vector distance = load_at(input, line, i) - mean;
    squares = fold_in(kAdd, squares, distance * distance, line, i);
  }
  const float scale = rsqrt(across_group(kAdd, squares, shared) / lines.length + epsilon);
  EACH_OWN_VECTOR(line) store_at((load_at(input, line, i) - mean) * scale, output + lines.output, line, i);
}
