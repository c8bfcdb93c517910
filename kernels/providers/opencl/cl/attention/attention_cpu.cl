// Attention for a CPU. A task is VECTORS vectors of one head's queries, against KEYS keys at a time. Both products are
// made in tiles of ROWS by VECTORS, which broadcast a staged block of keys or of values. KEYS and FEATURES are
// multiples of ROWS and of WIDTH, and no input has more than FEATURES. A tile's rows past the end of a block are never
// used.

#define EACH_ROW UNROLL for (int r = 0; r < ROWS; ++r)
#define EACH_VECTOR UNROLL for (int v = 0; v < VECTORS; ++v)

// A block of keys or of values, as floats: where they lie, or else a copy in local memory.
#if STAGES
#define BLOCK_SPACE local
#else
#define BLOCK_SPACE global
#endif

struct Block {
  BLOCK_SPACE const float* start;
  int row_step;
};

INLINE struct Block find_block(const struct Tensor rows, int row_step, int count, int features, local float* stage) {
#if STAGES
  for (int row = 0; row < count; ++row) {
    const struct Tensor own = from(rows, row * row_step);
    int f = 0;
    KEEP_ROLLED for (; f + WIDTH <= features; f += WIDTH) STORE(load(own, f), stage + row * FEATURES + f);
    if (f < features) STORE(gather(own, f, 1, 0, features - f), stage + row * FEATURES + f);
  }
  return (struct Block){stage, FEATURES};
#else
  return (struct Block){(global const float*)rows.start, row_step};
#endif
}

// Adds the product of a matrix's rows from `first` on with `depth` lines. Rows past the `last` repeat it.
INLINE void accumulate(Vector acc[ROWS][VECTORS], BLOCK_SPACE const float* matrix, int first, int last, int row_step,
                       size_t depth_step, local Vector (*lines)[VECTORS], int depth) {
  BLOCK_SPACE const float* rows[ROWS];
  EACH_ROW rows[r] = matrix + min(first + r, last) * row_step;
  _Pragma("unroll 2") for (size_t k = 0; k < depth; ++k) {
    EACH_ROW {
      const Vector value = rows[r][k * depth_step];
      EACH_VECTOR acc[r][v] += value * lines[k][v];
    }
  }
}

KERNEL attention_cpu(const struct Header header, ATTENTION_TENSORS, const struct AttentionParams p) {
  local Vector queries[FEATURES][VECTORS];
  local Vector scores[KEYS][VECTORS];
  local Vector mixed[FEATURES][VECTORS];
  local float stage[STAGES ? KEYS * FEATURES : 1] __attribute__((aligned(64)));
  const int task = task_index();
  if (task >= header.tasks) return;
  const int tiles = divide_up(p.queries, VECTORS * WIDTH);
  const int head = task / tiles;
  const int first = task % tiles * VECTORS * WIDTH;
  const int keys = keys_seen(first + VECTORS * WIDTH, p);
  OPEN_HEADS(head, p);

  for (int f = 0; f < p.features; ++f) {
    EACH_VECTOR queries[f][v] = p.scale * gather_clamped(query, f, p.query.token, first + v * WIDTH, p.queries - 1);
  }
  Vector peak[VECTORS], total[VECTORS];
  EACH_VECTOR {
    peak[v] = NO_PEAK;
    total[v] = 0;
  }

  for (int block = 0; block < keys; block += KEYS) {
    const int count = min(KEYS, keys - block);
    Vector acc[ROWS][VECTORS];
    struct Block own = find_block(from(key, block * p.key.token), p.key.token, count, p.features, stage);
    for (int k = 0; k < count; k += ROWS) {
      EACH_ROW EACH_VECTOR acc[r][v] = 0;
      accumulate(acc, own.start, k, count - 1, own.row_step, 1, queries, p.features);
      EACH_ROW EACH_VECTOR scores[k + r][v] = acc[r][v];
    }

    Vector shrinkage[VECTORS];
    EACH_VECTOR shrinkage[v] = peak[v];
    for (int k = 0; k < count; ++k) {
      EACH_VECTOR {
        scores[k][v] = with_masks(scores[k][v], mask, first + v * WIDTH, block + k, p);
        peak[v] = at_least(scores[k][v], peak[v]);
      }
    }
    EACH_VECTOR {
      shrinkage[v] = decay(shrinkage[v] - peak[v]);
      total[v] *= shrinkage[v];
    }
    for (int k = 0; k < count; ++k) EACH_VECTOR total[v] += scores[k][v] = decay(scores[k][v] - peak[v]);

    own = find_block(from(value, block * p.value.token), p.value.token, count, p.value_features, stage);
    for (int f = 0; f < p.value_features; f += ROWS) {
      EACH_ROW EACH_VECTOR acc[r][v] = block == 0 ? (Vector)0 : mixed[f + r][v] * shrinkage[v];
      accumulate(acc, own.start, f, p.value_features - 1, 1, own.row_step, scores, count);
      EACH_ROW EACH_VECTOR mixed[f + r][v] = acc[r][v];
    }
  }

  for (int f = 0; f < p.value_features; ++f) {
    EACH_VECTOR store_feature(mixed[f][v], total[v], output, f, first + v * WIDTH, p);
  }
}
