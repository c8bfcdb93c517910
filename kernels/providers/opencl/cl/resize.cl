// `neighbours` has an entry for each output line, then for each output column.

INLINE Vector blend(Vector low, Vector high, float share) { return low + (high - low) * share; }

INLINE Vector sample_line(global const float* input, const struct Lines lines, const struct Stretch stretch, int y,
                          const struct Neighbours across) {
  const Vector low = LOAD(input + input_offset(lines, stretch, y, across.low));
  if (across.share == 0) return low;
  return blend(low, LOAD(input + input_offset(lines, stretch, y, across.high)), across.share);
}

KERNEL resize(int tasks, global float* output, global const float* input, const struct Lines lines,
              global const struct Neighbours* neighbours) {
  const int task = task_index();
  if (task >= tasks) return;
  const struct Stretch stretch = find_stretch(task, lines);
  const struct Neighbours down = neighbours[stretch.y];
  for (int x = stretch.begin; x < stretch.end; ++x) {
    const struct Neighbours across = neighbours[lines.down.output + x];
    Vector value = sample_line(input, lines, stretch, down.low, across);
    if (down.share != 0) value = blend(value, sample_line(input, lines, stretch, down.high, across), down.share);
    store_pixel(value, output, lines, stretch, x);
  }
}
