// Between f32 and f16, which any device can store. TO_HALF is 1 where the target is f16, and 0 where the source is.
KERNEL cast(int tasks, global float* target, global const float* source, const struct Nest nest) {
  const int task = task_index();
  if (task >= tasks) return;
  const struct Patch patch = find_patch(task, &nest);
  const struct Steps step = nest.steps[0];
  for (int row = 0; row < patch.rows; ++row) {
    const struct Steps at = advanced(patch.start, nest.steps[1], row);
    for (int i = 0; i < patch.columns; ++i) {
#if TO_HALF
      vstore_half_rte(source[at.first + i * step.first], at.target + i * step.target, (global half*)target);
#else
      target[at.target + i * step.target] = vload_half(at.first + i * step.first, (global const half*)source);
#endif
    }
  }
}
