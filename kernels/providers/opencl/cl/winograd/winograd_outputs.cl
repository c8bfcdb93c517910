// Winograd's output transform, with the bias and the epilogue.

#define OUTPUTS(points) (points - TAPS + 1)

KERNEL winograd_outputs(const struct Header header, TENSOR(output), TENSOR(input), const struct Tiles tiles,
                        TENSOR(residual), TENSOR(bias), const struct PostOps post_ops) {
  const int task = task_index();
  if (task >= header.tasks) return;
  OPEN(output, 0);
  OPEN(input, 1);
  OPEN(residual, 2);
  OPEN(bias, 3);
  const struct Tile tile = find_tile(task, tiles);
  input = from(input, tile.index * tiles.channels);
  EACH_VECTOR_OF(tile, tiles.channels) {
    Vector values[DOWN * ACROSS];
    EACH_ACROSS(ACROSS) {
      EACH_DOWN(DOWN) values[y * ACROSS + x] = load(input, (y * ACROSS + x) * tiles.point_step + channels.first);
      to_outputs(values + x, ACROSS, DOWN);
    }
    const Vector shift = load(bias, channels.first);
    EACH_DOWN(OUTPUTS(DOWN)) {
      to_outputs(values + y * ACROSS, 1, ACROSS);
      EACH_ACROSS(OUTPUTS(ACROSS)) {
        if (!in_image(tiles, tile, y, x)) continue;
        finish_pixel(values[y * ACROSS + x] + shift, output, residual, post_ops, pixel_of(tiles, tile, y, x),
                     channels.first, channels.first_lane, WIDTH);
      }
    }
  }
}
