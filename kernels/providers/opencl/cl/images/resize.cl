// `neighbours` has an entry for each output line, then for each output column.

INLINE Vector blend(Vector low, Vector high, float share) { return low + (high - low) * share; }

INLINE Vector sample_line(const struct Tensor line, const struct Neighbours across) {
  const Vector low = load(line, across.low * line.pixel_stride);
  if (across.share == 0) return low;
  return blend(low, load(line, across.high * line.pixel_stride), across.share);
}

KERNEL resize(const struct Header header, TENSOR(output), TENSOR(input), const struct Lines lines,
              global const struct Neighbours* neighbours) {
  const int task = task_index();
  if (task >= header.tasks) return;
  OPEN(output, 0);
  OPEN(input, 1);
  const struct Stretch stretch = find_stretch(task, lines);
  const struct Neighbours down = neighbours[stretch.y];
  const struct Tensor low = input_pixel(input, lines, stretch, down.low, 0);
  const struct Tensor high = input_pixel(input, lines, stretch, down.high, 0);
  EACH_COLUMN_OF(stretch, 1) EACH_VECTOR_OF(stretch, lines.channels) {
    const struct Neighbours across = neighbours[lines.down.output + x];
    Vector value = sample_line(from(low, channels.first), across);
    if (down.share != 0) value = blend(value, sample_line(from(high, channels.first), across), down.share);
    store_pixel(value, output, stretch, x, channels);
  }
}
