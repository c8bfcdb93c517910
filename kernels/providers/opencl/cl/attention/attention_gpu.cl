// Attention for a GPU. A work-group of SIDE x SIDE items takes SIDE vectors of one head's queries, one for each row of
// items, and as many keys at a time. An item scores its queries against one vector of those keys. It then mixes the
// values of them all, for COLUMNS vectors of features. Values with more features than the items have take several
// groups.

#define TILE (SIDE * WIDTH)
#define EACH_KEY UNROLL for (int k = 0; k < WIDTH; ++k)
#define EACH_FEATURE UNROLL for (int i = 0; i < WIDTH; ++i)
#define EACH_COLUMN UNROLL for (int c = 0; c < COLUMNS; ++c)

KERNEL attention_gpu(const struct Header header, ATTENTION_TENSORS, const struct AttentionParams p) {
  // Rows have an odd length, which avoids bank conflicts.
  local Vector query_tile[SIDE][SIDE | 1];
  local Vector key_tile[SIDE][SIDE | 1];
  local Vector shares[SIDE][TILE | 1];
  local Vector partial[SIDE][SIDE | 1];
  // A group without a task sees no keys, since all its items must reach the same barriers.
  const int group = group_index();
  const bool busy = group * GROUP < header.tasks;
  const int column = get_local_id(0) % SIDE;
  const int row = get_local_id(0) / SIDE;
  const int slices = divide_up(p.value_features, TILE * COLUMNS);
  const int tiles = divide_up(p.queries, TILE);
  const int head = group / slices / tiles;
  const int tile = group / slices % tiles;
  const int first = tile * TILE + row * WIDTH;
  const int first_feature = group % slices * TILE * COLUMNS + column * WIDTH;
  const int keys = busy ? keys_seen((tile + 1) * TILE, p) : 0;
  OPEN_HEADS(head, p);

  Vector peak = NO_PEAK;
  Vector total = 0;  // of this item's keys alone
  Vector acc[COLUMNS][WIDTH];
  EACH_COLUMN EACH_FEATURE acc[c][i] = 0;
  for (int block = 0; block < keys; block += TILE) {
    Vector scores[WIDTH];
    EACH_KEY scores[k] = 0;
    // SIDE features are brought into local memory at a time: neighbouring items read neighbouring ones.
    for (int f = 0; f < p.features; f += SIDE) {
      const int own = min(f + column, p.features - 1);
      const Vector queries = p.scale * gather_clamped(query, own, p.query.token, first, p.queries - 1);
      const Vector line = gather_clamped(key, own, p.key.token, block + row * WIDTH, keys - 1);
      query_tile[column][row] = own == f + column ? queries : (Vector)0;
      key_tile[column][row] = own == f + column ? line : (Vector)0;
      barrier(CLK_LOCAL_MEM_FENCE);
      _Pragma("unroll 2") for (int i = 0; i < SIDE; ++i) {
        float lanes[WIDTH];
        STORE(key_tile[i][column], lanes);
        EACH_KEY scores[k] += query_tile[i][row] * lanes[k];
      }
      barrier(CLK_LOCAL_MEM_FENCE);
    }

    // The scores wait in local memory, which leaves the registers to the masks.
    local Vector* own_shares = shares[row] + column * WIDTH;
    EACH_KEY own_shares[k] = scores[k];
    Vector highest = peak;
    KEEP_ROLLED for (int k = 0; k < WIDTH; ++k) {
      const int own = block + column * WIDTH + k;
      own_shares[k] = own < keys ? with_masks(own_shares[k], mask, first, own, p) : (Vector)-INFINITY;
      highest = at_least(own_shares[k], highest);
    }
    partial[row][column] = highest;
    barrier(CLK_LOCAL_MEM_FENCE);
    _Pragma("unroll 2") for (int i = 0; i < SIDE; ++i) highest = at_least(partial[row][i], highest);
    const Vector shrinkage = decay(peak - highest);
    peak = highest;
    total *= shrinkage;
    KEEP_ROLLED for (int k = 0; k < WIDTH; ++k) total += own_shares[k] = decay(own_shares[k] - peak);
    barrier(CLK_LOCAL_MEM_FENCE);

    EACH_COLUMN EACH_FEATURE acc[c][i] *= shrinkage;
    KEEP_ROLLED for (int k = 0; k < min(TILE, keys - block); ++k) {
      EACH_COLUMN {
        const int feature = first_feature + c * TILE;
        float values[WIDTH];
        STORE(gather(value, (block + k) * p.value.token + feature, 1, 0, min(WIDTH, p.value_features - feature)),
              values);
        EACH_FEATURE acc[c][i] += shares[row][k] * values[i];
      }
    }
  }

  partial[row][column] = total;
  barrier(CLK_LOCAL_MEM_FENCE);
  total = 0;
  _Pragma("unroll 2") for (int i = 0; i < SIDE; ++i) total += partial[row][i];
  EACH_COLUMN EACH_FEATURE {
    const int feature = first_feature + c * TILE + i;
    if (busy && feature < p.value_features) store_feature(acc[c][i], total, output, feature, first, p);
  }
}
