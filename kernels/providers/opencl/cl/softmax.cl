KERNEL softmax(int tasks, global float* output, global const float* input, const struct AxisLines lines) {
  local float shared[GROUP];
  const struct Line line = find_line(tasks, lines);
  input += lines.input;
  output += lines.output;
  const float largest = fold_line(kMax, input, line, shared);
  Vector acc = 0;
  EACH_OWN_VECTOR(line) {
    const Vector power = exp(load_at(input, line, i) - largest);
    store_at(power, output, line, i);
    acc = fold_in(kAdd, acc, power, line, i);
  }
  const float sum = across_group(kAdd, acc, shared);
  EACH_OWN_VECTOR(line) store_at(load_at(output, line, i) / sum, output, line, i);
}
