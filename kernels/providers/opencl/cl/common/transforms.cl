// What Winograd's two transforms share. A tile has DOWN x ACROSS points, which along each axis are 0, one or two pairs
// of +p and -p, and infinity, as in kernels/core/winograd_points.h. A task is some vectors of one tile's channels.
#ifdef TAPS

#define EACH_DOWN(count) UNROLL for (int y = 0; y < count; ++y)
#define EACH_ACROSS(count) UNROLL for (int x = 0; x < count; ++x)

// From the inputs along one axis to its points, in place.
INLINE void to_points(Vector* d, const int step, const int points) {
  if (points == 4) {
    const Vector d1 = d[step], d2 = d[2 * step];
    d[0] = d2 - d[0];
    d[step] = d2 + d1;
    d[2 * step] = d2 - d1;
    d[3 * step] -= d1;
    return;
  }
  const float near_square = NEAR_POINT * NEAR_POINT, far_square = FAR_POINT * FAR_POINT;
  const Vector d1 = d[step], d2 = d[2 * step], d3 = d[3 * step], d4 = d[4 * step];
  d[0] = d4 - (near_square + far_square) * d2 + near_square * far_square * d[0];
  d[5 * step] = d[5 * step] - (near_square + far_square) * d3 + near_square * far_square * d1;
  d[step] = (d4 - far_square * d2) + NEAR_POINT * (d3 - far_square * d1);
  d[2 * step] = (d4 - far_square * d2) - NEAR_POINT * (d3 - far_square * d1);
  d[3 * step] = (d4 - near_square * d2) + FAR_POINT * (d3 - near_square * d1);
  d[4 * step] = (d4 - near_square * d2) - FAR_POINT * (d3 - near_square * d1);
}

// From the products at the points to the outputs, which take their first places.
INLINE void to_outputs(Vector* m, const int step, const int points) {
  const Vector near_sum = m[step] + m[2 * step], near_difference = m[step] - m[2 * step];
  const Vector at_infinity = m[(points - 1) * step];
  if (points == 4) {
    m[0] += near_sum;
    m[step] = near_difference + at_infinity;
    return;
  }
  const Vector far_sum = m[3 * step] + m[4 * step], far_difference = m[3 * step] - m[4 * step];
  m[0] += near_sum + far_sum;
  float near_power = 1, far_power = 1;
  UNROLL for (int i = 1; i <= 6 - TAPS; ++i) {
    near_power *= NEAR_POINT;
    far_power *= FAR_POINT;
    m[i * step] = near_power * (i % 2 ? near_difference : near_sum) + far_power * (i % 2 ? far_difference : far_sum);
  }
  m[(6 - TAPS) * step] += at_infinity;
}

struct Tile {
  int first_vector;
  int end_vector;
  int index;  // among the transforms
  int top;
  int left;
  int image;  // the lines before its image
};

INLINE struct Tile find_tile(uint task, const struct Tiles tiles) {
  const int vectors = divide_up(tiles.channels, WIDTH);
  const uint bands = divide_up(vectors, tiles.task_vectors);
  const uint number = tiles.first + task / bands;
  const uint line = number / tiles.across.output;
  struct Tile found;
  found.first_vector = task % bands * tiles.task_vectors;
  found.end_vector = min(found.first_vector + tiles.task_vectors, vectors);
  found.index = task / bands;
  found.top = first_tap(tiles.down, line % tiles.down.output);
  found.left = first_tap(tiles.across, number % tiles.across.output);
  found.image = line / tiles.down.output * tiles.down.input;
  return found;
}

INLINE bool in_image(const struct Tiles tiles, const struct Tile tile, int y, int x) {
  return inside(tile.top + y, tiles.down.input) && inside(tile.left + x, tiles.across.input);
}

INLINE int pixel_of(const struct Tiles tiles, const struct Tile tile, int y, int x) {
  return (tile.image + tile.top + y) * tiles.across.input + tile.left + x;
}

#endif
