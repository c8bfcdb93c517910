// The largest value of each window or, with AVERAGE, its mean.

// `corner` is the first of `rows` by `columns` taps. Summing line by line keeps the error of a large window small.
INLINE Vector reduce(struct Tensor corner, int rows, int columns, const struct Lines lines) {
  const int across = lines.across.dilation * corner.pixel_stride;
  const int down = lines.down.dilation * lines.across.input * corner.pixel_stride;
  Vector result = AVERAGE ? 0.0f : -INFINITY;
  KEEP_ROLLED for (int y = 0; y < rows; ++y, corner = from(corner, down)) {
    Vector line = load(corner, 0);
    KEEP_ROLLED for (int x = 1; x < columns; ++x) {
      const Vector value = load(corner, x * across);
      line = AVERAGE ? line + value : at_least(value, line);
    }
    result = AVERAGE ? result + line : at_least(line, result);
  }
  return result;
}

KERNEL pool(const struct Header header, TENSOR(output), TENSOR(input), const struct Lines lines,
            const struct Pooling pooling) {
  const int task = task_index();
  if (task >= header.tasks) return;
  OPEN(output, 0);
  OPEN(input, 1);
  const struct Stretch stretch = find_stretch(task, lines);
  const int top = first_tap(lines.down, stretch.y);
  const int first_y = top + taps_before(lines.down, top, 0) * lines.down.dilation;
  const int rows = taps_between(lines.down, top, 0, lines.down.input);
  const float counted_rows = taps_between(lines.down, top, pooling.top, pooling.bottom);

  EACH_COLUMN_OF(stretch, 1) {
    const int left = first_tap(lines.across, x);
    const int first_x = left + taps_before(lines.across, left, 0) * lines.across.dilation;
    const int columns = taps_between(lines.across, left, 0, lines.across.input);
    const float divisor = counted_rows * taps_between(lines.across, left, pooling.left, pooling.right);
    const struct Tensor corner = input_pixel(input, lines, stretch, first_y, first_x);
    EACH_VECTOR_OF(stretch, lines.channels) {
      const Vector value = reduce(from(corner, channels.first), rows, columns, lines);
      store_pixel(AVERAGE ? quotient(value, (Vector)divisor) : value, output, stretch, x, channels);
    }
  }
}
