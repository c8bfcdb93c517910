// What the two attention kernels share. A vector's lanes are neighbouring queries, so that the softmax needs no
// reduction across lanes. It is an online one: keys come in blocks, and whenever a block raises a query's highest
// score, what has been accumulated for that query is scaled down.

// `head` counts through the heads of the whole batch.
INLINE int head_start(const struct Heads tensor, int head, int sharing, const struct AttentionParams p) {
  return tensor.offset + head / p.heads * tensor.item + head % p.heads / sharing * tensor.head;
}

// The keys that the queries before `end` see.
INLINE int keys_seen(int end, const struct AttentionParams p) { return p.causal ? min(end, p.keys) : p.keys; }

// The highest score starts here, and not at minus infinity, so that subtracting it from a masked score gives no NaN.
#define NO_PEAK (-FLT_MAX)

// Adds the masks to one key's scores for the queries from `first` on.
INLINE Vector with_masks(Vector scores, global const float* mask, int first, int key, const struct AttentionParams p) {
  if (p.masked) {
    mask += key * p.mask_key_step;
    scores += p.mask.token == 0 ? (Vector)*mask : gather_clamped(mask, p.mask.token, first, p.queries - 1);
  }
  if (p.causal && key > first) {
    float lanes[WIDTH];
    UNROLL for (int i = 0; i < WIDTH; ++i) lanes[i] = i;
    scores += LOAD(lanes) < (float)(key - first) ? (Vector)-INFINITY : (Vector)0;
  }
  return scores;
}

// Divides one feature of the queries from `first` on by the sums of their weights, and stores it.
INLINE void store_feature(Vector acc, Vector total, global float* feature, int first, const struct AttentionParams p) {
  scatter(total > 0 ? acc / total : (Vector)p.empty_row, feature, first * p.output.token, p.output.token, 0,
          min(WIDTH, p.queries - first));
}
