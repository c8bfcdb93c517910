KERNEL reduce(int tasks, global float* output, global const float* input, const struct AxisLines lines, int operation,
              float scale) {
  local float shared[GROUP];
  const struct Line line = find_line(tasks, lines);
  const float result = fold_line(operation, input + lines.input, line, shared);
  if (line.length > 0 && get_local_id(0) == 0) output[lines.output + group_index()] = scale * result;
}
