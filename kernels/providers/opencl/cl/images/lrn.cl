KERNEL lrn(const struct Header header, TENSOR(output), TENSOR(input), const struct Lines lines,
           const struct Normalisation norm) {
  const int task = task_index();
  if (task >= header.tasks) return;
  OPEN(output, 0);
  OPEN(input, 1);
  const struct Stretch stretch = find_stretch(task, lines);
  EACH_COLUMN_OF(stretch, 1) EACH_VECTOR_OF(stretch, lines.channels) {
    const struct Tensor pixel = input_pixel(input, lines, stretch, stretch.y, x);
    Vector squares = 0;
    for (int channel = channels.first - norm.reach; channel <= channels.first + norm.reach; ++channel) {
      const Vector value = gather(pixel, channel, 1, max(-channel, 0), min(lines.channels - channel, WIDTH));
      squares += value * value;
    }
    const Vector base = norm.bias + norm.scale * squares;
    // Nearly every network has this power, and roots are several times faster.
    const Vector divisor = norm.beta == 0.75f ? sqrt(base) * sqrt(sqrt(base)) : pow(base, (Vector)norm.beta);
    store_pixel(load(pixel, channels.first) / divisor, output, stretch, x, channels);
  }
}
