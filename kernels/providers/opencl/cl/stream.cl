// Measures read bandwidth. A work-group reads STREAMS runs of `length` vectors at once, since a CPU's prefetchers do
// not reach the peak on one.
KERNEL stream(const struct Header header, global float* sink, global const Vector* values, int length) {
  const int task = task_index();
  if (task >= header.tasks) return;
  values += task / GROUP * STREAMS * length;
  Vector acc[STREAMS];
  UNROLL for (int run = 0; run < STREAMS; ++run) acc[run] = 0;
  for (int i = get_local_id(0); i < length; i += GROUP) {
    UNROLL for (int run = 0; run < STREAMS; ++run) acc[run] += values[run * length + i];
  }
  UNROLL for (int run = 1; run < STREAMS; ++run) acc[0] += acc[run];
  store_if_negative(acc[0], sink);
}
