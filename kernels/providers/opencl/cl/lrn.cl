KERNEL lrn(int tasks, global float* output, global const float* input, const struct Lines lines,
           const struct Normalisation norm) {
  const int task = task_index();
  if (task >= tasks) return;
  const struct Stretch stretch = find_stretch(task, lines);
  for (int x = stretch.begin; x < stretch.end; ++x) {
    const int centre = input_offset(lines, stretch, stretch.y, x);
    Vector squares = 0;
    for (int shift = -norm.reach; shift <= norm.reach; ++shift) {
      const int channel = stretch.channel + shift;
      const Vector value = gather(input, centre + shift, 1, max(-channel, 0), min(lines.channels - channel, WIDTH));
      squares += value * value;
    }
    const Vector base = norm.bias + norm.scale * squares;
    // Nearly every network has this power, and roots are several times faster.
    const Vector divisor = norm.beta == 0.75f ? sqrt(base) * sqrt(sqrt(base)) : pow(base, (Vector)norm.beta);
    store_pixel(LOAD(input + centre) / divisor, output, lines, stretch, x);
  }
}
