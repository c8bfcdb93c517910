// What the two attention kernels share. A vector's lanes are neighbouring queries, so that the softmax needs no
// reduction across lanes. It is an online one: keys come in blocks, and whenever a block raises a query's highest
// score, what has been accumulated for that query is scaled down.

// `head` counts through the heads of the whole batch.
INLINE struct Tensor from_head(const struct Tensor tensor, const struct Heads heads, int head, int sharing,
                               const struct AttentionParams p) {
  return from(tensor, heads.offset + head / p.heads * heads.item + head % p.heads / sharing * heads.head);
}

#define ATTENTION_TENSORS TENSOR(output), TENSOR(query), TENSOR(key), TENSOR(value), TENSOR(mask)
#define OPEN_HEAD(name, place, head, sharing, p) \
  OPEN(name, place);                             \
  name = from_head(name, p.name, head, sharing, p)
#define OPEN_HEADS(head, p)                \
  OPEN_HEAD(output, 0, head, 1, p);        \
  OPEN_HEAD(query, 1, head, 1, p);         \
  OPEN_HEAD(key, 2, head, p.sharing, p);   \
  OPEN_HEAD(value, 3, head, p.sharing, p); \
  OPEN_HEAD(mask, 4, head, 1, p)

// The keys that the queries before `end` see.
INLINE int keys_seen(int end, const struct AttentionParams p) { return p.causal ? min(end, p.keys) : p.keys; }

// The highest score starts here, and not at minus infinity, so that subtracting it from a masked score gives no NaN.
#define NO_PEAK (-FLT_MAX)

// Adds the masks to one key's scores for the queries from `first` on.
INLINE Vector with_masks(Vector scores, const struct Tensor mask, int first, int key, const struct AttentionParams p) {
  if (p.masked) {
    const int at = key * p.mask_key_step;
    scores += p.mask.token == 0 ? broadcast(mask, at) : gather_clamped(mask, at, p.mask.token, first, p.queries - 1);
  }
  if (p.causal && key > first) scores += lane_numbers() < (float)(key - first) ? (Vector)-INFINITY : (Vector)0;
  return scores;
}

// Divides one feature of the queries from `first` on by the sums of their weights, and stores it.
INLINE void store_feature(Vector acc, Vector total, const struct Tensor output, int feature, int first,
                          const struct AttentionParams p) {
  scatter(total > 0 ? acc / total : (Vector)p.empty_row, output, first * p.output.token + feature, p.output.token, 0,
          min(WIDTH, p.queries - first));
}
