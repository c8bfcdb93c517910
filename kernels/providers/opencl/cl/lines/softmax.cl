KERNEL softmax(const struct Header header, TENSOR(output), TENSOR(input), const struct AxisLines lines) {
  local float shared[GROUP];
  OPEN(output, 0);
  OPEN(input, 1);
  const struct Line line = find_line(header.tasks, lines);
  const float largest = fold_line(kMax, input, line, shared);
  // A CPU keeps the powers in an output that can hold them. A GPU computes them again sooner than it could move them.
  const bool keeps = GROUP == 1 && output.type == kF32;
  Vector acc = 0;
  EACH_OWN_VECTOR(line) {
    const Vector power = decay(load_at(input, line, i) - largest);
    if (keeps) store_at(power, output, line, i);
    acc = fold_in(kAdd, acc, power, line, i);
  }
  const float share = 1 / across_team(kAdd, acc, line.team, shared);
  EACH_OWN_VECTOR(line) {
    store_at(share * (keeps ? load_at(output, line, i) : decay(load_at(input, line, i) - largest)), output, line, i);
  }
}
