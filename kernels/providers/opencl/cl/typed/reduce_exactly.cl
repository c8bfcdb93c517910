// Reduces integers or booleans. A work-group takes one line, and each item every GROUP-th element of it.
KERNEL reduce_exactly(int tasks, global ELEMENT* output, global const ELEMENT* input, const struct AxisLines lines,
                      int operation) {
  local ELEMENT shared[GROUP];
  const struct Line line = find_line(tasks, lines);
  const int own = get_local_id(0);
  input += lines.input + line.start;
  ELEMENT result = own < line.length ? VALUE(input[own * line.step]) : 0;
  for (int i = own + GROUP; i < line.length; i += GROUP)
    result = combine_elements(operation, result, input[i * line.step]);
  shared[own] = result;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (own > 0 || line.length == 0) return;
  for (int i = 1; i < min(GROUP, line.length); ++i) result = combine_elements(operation, result, shared[i]);
  output[lines.output + group_index()] = result;
}
