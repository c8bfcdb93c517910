// Attention for a GPU. A work-group of SIDE x SIDE items takes SIDE vectors of one head's queries, one for each row of
// items, and as many keys at a time. An item scores its queries against one vector of those keys. It then mixes the
// values of them all, for COLUMNS features. Values with more than SIDE * COLUMNS features take several groups.

#define TILE (SIDE * WIDTH)
#define EACH_KEY UNROLL for (int k = 0; k < WIDTH; ++k)
#define EACH_COLUMN UNROLL for (int c = 0; c < COLUMNS; ++c)

KERNEL attention_gpu(int tasks, global float* output, global const float* query, global const float* key,
                     global const float* value, global const float* mask, const struct AttentionParams p) {
  // Rows have an odd length, which avoids bank conflicts.
  local Vector query_tile[SIDE][SIDE | 1];
  local Vector key_tile[SIDE][SIDE | 1];
  local Vector shares[SIDE][TILE | 1];
  local Vector partial[SIDE][SIDE | 1];
  // A group without a task sees no keys, since all its items must reach the same barriers.
  const int group = group_index();
  const bool busy = group * GROUP < tasks;
  const int column = get_local_id(0) % SIDE;
  const int row = get_local_id(0) / SIDE;
  const int slices = divide_up(p.value_features, SIDE * COLUMNS);
  const int tiles = divide_up(p.queries, TILE);
  const int head = group / slices / tiles;
  const int tile = group / slices % tiles;
  const int first = tile * TILE + row * WIDTH;
  const int first_feature = group % slices * SIDE * COLUMNS + column;
  const int keys = busy ? keys_seen((tile + 1) * TILE, p) : 0;
  query += head_start(p.query, head, 1, p);
  key += head_start(p.key, head, p.sharing, p);
  value += head_start(p.value, head, p.sharing, p);
  mask += head_start(p.mask, head, 1, p);
  output += head_start(p.output, head, 1, p);

  Vector peak = NO_PEAK;
  Vector total = 0;  // of this item's keys alone
  Vector acc[COLUMNS];
  EACH_COLUMN acc[c] = 0;
  for (int block = 0; block < keys; block += TILE) {
    Vector scores[WIDTH];
    EACH_KEY scores[k] = 0;
    // SIDE features are brought into local memory at a time: neighbouring items read neighbouring ones.
    for (int f = 0; f < p.features; f += SIDE) {
      const int own = min(f + column, p.features - 1);
      const Vector queries = p.scale * gather_clamped(query + own, p.query.token, first, p.queries - 1);
      const Vector line = gather_clamped(key + own, p.key.token, block + row * WIDTH, keys - 1);
      query_tile[column][row] = own == f + column ? queries : (Vector)0;
      key_tile[column][row] = own == f + column ? line : (Vector)0;
      barrier(CLK_LOCAL_MEM_FENCE);
      UNROLL for (int i = 0; i < SIDE; ++i) {
        float lanes[WIDTH];
        STORE(key_tile[i][column], lanes);
        EACH_KEY scores[k] += query_tile[i][row] * lanes[k];
      }
      barrier(CLK_LOCAL_MEM_FENCE);
    }

    Vector highest = peak;
    EACH_KEY {
      const int own = block + column * WIDTH + k;
      scores[k] = own < keys ? with_masks(scores[k], mask, first, own, p) : (Vector)-INFINITY;
      highest = at_least(scores[k], highest);
    }
    partial[row][column] = highest;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int i = 0; i < SIDE; ++i) highest = at_least(partial[row][i], highest);
    const Vector shrinkage = exp(peak - highest);
    peak = highest;
    total *= shrinkage;
    EACH_KEY total += shares[row][column * WIDTH + k] = exp(scores[k] - peak);
    barrier(CLK_LOCAL_MEM_FENCE);

    EACH_COLUMN acc[c] *= shrinkage;
    for (int k = 0; k < min(TILE, keys - block); ++k) {
      global const float* values = value + (block + k) * p.value.token;
      EACH_COLUMN acc[c] += shares[row][k] * values[min(first_feature + c * SIDE, p.value_features - 1)];
    }
  }

  partial[row][column] = total;
  barrier(CLK_LOCAL_MEM_FENCE);
  total = 0;
  UNROLL for (int i = 0; i < SIDE; ++i) total += partial[row][i];
  EACH_COLUMN {
    const int feature = first_feature + c * SIDE;
    if (busy && feature < p.value_features) store_feature(acc[c], total, output + feature, first, p);
  }
}
