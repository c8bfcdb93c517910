// How many taps of a window that starts at `first` lie before `position`.
INLINE int taps_before(const struct Axis axis, int first, int position) {
  const int distance = max(position - first, 0);
  return min(axis.dilation == 1 ? distance : divide_up(distance, axis.dilation), axis.kernel_size);
}

INLINE int taps_between(const struct Axis axis, int first, int begin, int end) {
  return taps_before(axis, first, end) - taps_before(axis, first, begin);
}

// `corner` is the first of `rows` by `columns` taps. Summing line by line keeps the error of a large window small.
INLINE Vector reduce(global const float* corner, int rows, int columns, const struct Lines lines, bool sum) {
  const size_t across = lines.across.dilation * lines.input.pixel_stride;
  const size_t down = lines.down.dilation * lines.across.input * lines.input.pixel_stride;
  Vector result = sum ? 0.0f : -INFINITY;
  KEEP_ROLLED for (int y = 0; y < rows; ++y, corner += down) {
    Vector line = LOAD(corner);
    KEEP_ROLLED for (int x = 1; x < columns; ++x) {
      const Vector value = LOAD(corner + x * across);
      line = sum ? line + value : at_least(value, line);
    }
    result = sum ? result + line : at_least(line, result);
  }
  return result;
}

KERNEL pool(int tasks, global float* output, global const float* input, const struct Lines lines,
            const struct Pooling pooling) {
  const int task = task_index();
  if (task >= tasks) return;
  const struct Stretch stretch = find_stretch(task, lines);
  const int top = first_tap(lines.down, stretch.y);
  const int first_y = top + taps_before(lines.down, top, 0) * lines.down.dilation;
  const int rows = taps_between(lines.down, top, 0, lines.down.input);
  const float counted_rows = taps_between(lines.down, top, pooling.top, pooling.bottom);

  for (int x = stretch.begin; x < stretch.end; ++x) {
    const int left = first_tap(lines.across, x);
    const int first_x = left + taps_before(lines.across, left, 0) * lines.across.dilation;
    const int columns = taps_between(lines.across, left, 0, lines.across.input);
    global const float* corner = input + input_offset(lines, stretch, first_y, first_x);
    if (pooling.average) {
      const float share = 1 / (counted_rows * taps_between(lines.across, left, pooling.left, pooling.right));
      store_pixel(reduce(corner, rows, columns, lines, true) * share, output, lines, stretch, x);
    } else {
      store_pixel(reduce(corner, rows, columns, lines, false), output, lines, stretch, x);
    }
  }
}
