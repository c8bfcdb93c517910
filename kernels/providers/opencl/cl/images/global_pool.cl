// Pools whole images, for a GPU. A team takes one vector of an image's channels, and its members share the pixels.

#define POOLED(x, y) (AVERAGE ? x + y : at_least(y, x))

KERNEL global_pool(const struct Header header, TENSOR(output), TENSOR(input), const struct AxisLines lines) {
  local Vector shared[GROUP];
  OPEN(output, 0);
  OPEN(input, 1);
  const struct Team team = find_team(header.tasks, lines.team, /*interleaved=*/true);
  const uint vectors = divide_up(lines.inner, WIDTH);
  const int image = team.index / vectors;
  const struct Channels channels = find_channels(team.index % vectors, lines.inner);
  Vector total = AVERAGE ? 0.0f : -INFINITY;
  for (int pixel = team.member; team.busy && pixel < lines.length; pixel += team.size) {
    const Vector value = load(input, (image * lines.length + pixel) * input.pixel_stride + channels.first);
    total = POOLED(total, value);
  }
  ACROSS_TEAM(Vector, total, team, shared, POOLED(x, y))
  if (!team.busy || team.member > 0) return;
  scatter(AVERAGE ? quotient(total, (Vector)lines.length) : total, output, image * output.pixel_stride + channels.first,
          1, channels.first_lane, WIDTH);
}
