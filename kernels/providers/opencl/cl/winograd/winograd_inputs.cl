// Winograd's input transform. What lies outside the image is zero.
KERNEL winograd_inputs(const struct Header header, TENSOR(output), TENSOR(input), const struct Tiles tiles) {
  const int task = task_index();
  if (task >= header.tasks) return;
  OPEN(output, 0);
  OPEN(input, 1);
  const struct Tile tile = find_tile(task, tiles);
  output = from(output, tile.index * tiles.channels);
  EACH_VECTOR_OF(tile, tiles.channels) {
    Vector values[DOWN * ACROSS];
    EACH_DOWN(DOWN) {
      EACH_ACROSS(ACROSS) {
        const int at = pixel_of(tiles, tile, y, x) * input.pixel_stride + channels.first;
        values[y * ACROSS + x] = in_image(tiles, tile, y, x) ? load(input, at) : (Vector)0;
      }
      to_points(values + y * ACROSS, 1, ACROSS);
    }
    EACH_ACROSS(ACROSS) {
      to_points(values + x, ACROSS, DOWN);
      EACH_DOWN(DOWN) {
        const int at = (y * ACROSS + x) * tiles.point_step + channels.first;
        scatter(values[y * ACROSS + x], output, at, 1, GROUP == 1 ? 0 : channels.first_lane, WIDTH);
      }
    }
  }
}
