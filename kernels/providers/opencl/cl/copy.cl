// Copies along any strides, or with `fill` writes `filler` and reads nothing. BITS is as large as an element.
KERNEL copy(int tasks, global BITS* target, global const BITS* source, const struct Nest nest, int fill,
            const struct Bits filler) {
  const int task = task_index();
  if (task >= tasks) return;
  const struct Patch patch = find_patch(task, &nest);
  const struct Steps step = nest.steps[0];
  const union {
    struct Bits bits;
    BITS value;
  } given = {filler};
  const int whole = !fill && step.target == 1 && step.first == 1 ? patch.columns / WIDTH * WIDTH : 0;
  for (int row = 0; row < patch.rows; ++row) {
    const struct Steps at = advanced(patch.start, nest.steps[1], row);
    for (int i = 0; i < whole; i += WIDTH) STORE(LOAD(source + at.first + i), target + at.target + i);
    KEEP_ROLLED for (int i = whole; i < patch.columns; ++i) {
      target[at.target + i * step.target] = fill ? given.value : source[at.first + i * step.first];
    }
  }
}
