// The bandwidth: a work-group reads STREAMS runs of `length` vectors at once, since one alone leaves a CPU's
// prefetchers short of it.
KERNEL stream(int tasks, global float* sink, global const Vector* values, int length) {
  const int task = task_index();
  if (task >= tasks) return;
  values += task / GROUP * STREAMS * length;
  Vector sums[STREAMS];
  UNROLL for (int run = 0; run < STREAMS; ++run) sums[run] = 0;
  for (int i = get_local_id(0); i < length; i += GROUP) {
    UNROLL for (int run = 0; run < STREAMS; ++run) sums[run] += values[run * length + i];
  }
  UNROLL for (int run = 1; run < STREAMS; ++run) sums[0] += sums[run];
  store_if_negative(sums[0], sink);
}
