KERNEL reduce(const struct Header header, TENSOR(output), TENSOR(input), const struct AxisLines lines, int operation,
              float divisor) {
  local float shared[GROUP];
  OPEN(output, 0);
  OPEN(input, 1);
  const struct Line line = find_line(header.tasks, lines);
  const Vector result = fold_line(operation, input, line, shared);
  if (!line.team.busy || line.team.member > 0) return;
  scatter(quotient(result, (Vector)divisor), output, line.team.index, 1, 0, 1);
}
