// Measures peak arithmetic: CHAINS independent multiply-adds on registers.
KERNEL spin(const struct Header header, global float* sink, int rounds, float factor) {
  if (task_index() >= header.tasks) return;
  float lanes[WIDTH];
  for (int i = 0; i < WIDTH; ++i) lanes[i] = (get_local_id(0) + i) * factor;  // lanes that differ cannot be merged
  Vector chains[CHAINS];
  UNROLL for (int i = 0; i < CHAINS; ++i) chains[i] = LOAD(lanes) + (float)i;
  _Pragma("unroll 8") for (int round = 0; round < rounds; ++round) {
    UNROLL for (int i = 0; i < CHAINS; ++i) chains[i] = chains[i] * factor + factor;
  }
  UNROLL for (int i = 1; i < CHAINS; ++i) chains[0] += chains[i];
  store_if_negative(chains[0], sink);
}
