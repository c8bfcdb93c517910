// Attention for a CPU. A task is VECTORS vectors of one head's queries, against KEYS keys at a time. Both products are
// made in tiles of ROWS by VECTORS, which broadcast the keys and the values from where they lie. KEYS and FEATURES are
// multiples of ROWS, and no input has more than FEATURES.

#define EACH_ROW UNROLL for (int r = 0; r < ROWS; ++r)
#define EACH_VECTOR UNROLL for (int v = 0; v < VECTORS; ++v)

// Adds the product of a matrix's rows from `first` on with `depth` lines. Rows past the `last` repeat it.
INLINE void accumulate(Vector acc[ROWS][VECTORS], global const float* matrix, int first, int last, int row_step,
                       size_t depth_step, local Vector (*lines)[VECTORS], int depth) {
  global const float* rows[ROWS];
  EACH_ROW rows[r] = matrix + min(first + r, last) * row_step;
  _Pragma("unroll 2") for (size_t k = 0; k < depth; ++k) {
    EACH_ROW {
      const Vector value = rows[r][k * depth_step];
      EACH_VECTOR acc[r][v] += value * lines[k][v];
    }
  }
}

KERNEL attention_cpu(int tasks, global float* output, global const float* query, global const float* key,
                     global const float* value, global const float* mask, const struct AttentionParams p) {
  local Vector queries[FEATURES][VECTORS];
  local Vector scores[KEYS][VECTORS];
  local Vector mixed[FEATURES][VECTORS];
  const int task = task_index();
  if (task >= tasks) return;
  const int tiles = divide_up(p.queries, VECTORS * WIDTH);
  const int head = task / tiles;
  const int first = task % tiles * VECTORS * WIDTH;
  const int keys = keys_seen(first + VECTORS * WIDTH, p);
  query += head_start(p.query, head, 1, p);
  key += head_start(p.key, head, p.sharing, p);
  value += head_start(p.value, head, p.sharing, p);
  mask += head_start(p.mask, head, 1, p);
  output += head_start(p.output, head, 1, p);

  for (int f = 0; f < p.features; ++f) {
    EACH_VECTOR queries[f][v] = p.scale * gather_clamped(query + f, p.query.token, first + v * WIDTH, p.queries - 1);
  }
  Vector peak[VECTORS], total[VECTORS];
  EACH_VECTOR {
    peak[v] = NO_PEAK;
    total[v] = 0;
  }

  for (int block = 0; block < keys; block += KEYS) {
    const int count = min(KEYS, keys - block);
    Vector acc[ROWS][VECTORS];
    for (int k = 0; k < count; k += ROWS) {
      EACH_ROW EACH_VECTOR acc[r][v] = 0;
      accumulate(acc, key, block + k, keys - 1, p.key.token, 1, queries, p.features);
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

    for (int f = 0; f < p.value_features; f += ROWS) {
      EACH_ROW EACH_VECTOR acc[r][v] = block == 0 ? (Vector)0 : mixed[f + r][v] * shrinkage[v];
      accumulate(acc, value + block * p.value.token, f, p.value_features - 1, 1, p.value.token, scores, count);
      EACH_ROW EACH_VECTOR mixed[f + r][v] = acc[r][v];
    }
  }

  for (int f = 0; f < p.value_features; ++f) {
    EACH_VECTOR store_feature(mixed[f][v], total[v], output + f, first + v * WIDTH, p);
  }
}
