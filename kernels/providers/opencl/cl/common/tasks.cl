// How a work-item finds its work. Every kernel runs in work-groups of GROUP items and takes a Header first: an
// item whose task is not below the number there does nothing. On a CPU a group is one item with a long task. On a GPU
// tasks are small, and neighbouring items touch neighbouring memory.

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void

// The host spreads a long range of tasks over two dimensions.
INLINE int group_index(void) { return get_group_id(1) * get_num_groups(0) + get_group_id(0); }
INLINE int task_index(void) { return group_index() * GROUP + get_local_id(0); }

INLINE int divide_up(int value, int divisor) { return (value + divisor - 1) / divisor; }
INLINE bool inside(int position, int size) { return (uint)position < (uint)size; }

// Where an output's first tap lies in the input.
INLINE int first_tap(const struct Axis axis, int output) { return output * axis.stride - axis.pad; }

// How many taps of a window that starts at `first` lie before `position`.
INLINE int taps_before(const struct Axis axis, int first, int position) {
  const int distance = max(position - first, 0);
  return min(axis.dilation == 1 ? distance : divide_up(distance, axis.dilation), axis.kernel_size);
}

INLINE int taps_between(const struct Axis axis, int first, int begin, int end) {
  return taps_before(axis, first, end) - taps_before(axis, first, begin);
}

// A vector of channels. A last, partial one is moved back to end with the channels, so that it can be loaded whole;
// only its lanes from `first_lane` on are to be stored.
struct Channels {
  int vector;
  int first;
  int first_lane;
};

INLINE struct Channels find_channels(int vector, int channels) {
  const int first = min(vector * WIDTH, channels - WIDTH);
  const struct Channels found = {vector, first, vector * WIDTH - first};
  return found;
}

// A task of `Lines`.
struct Stretch {
  int first_vector;
  int end_vector;
  int y;
  int end_y;
  int begin;  // the output columns
  int end;
  int image;       // the input lines before its image
  int line_start;  // the number of the output line's first pixel
};

// On a GPU a task is one step in each direction, and saying so removes these loops.
#define EACH_COLUMN_OF(stretch, step) \
  for (int x = stretch.begin; x < (GROUP == 1 ? stretch.end : stretch.begin + 1); x += step)
#define EACH_VECTOR_OF(stretch, count)                                                 \
  for (struct Channels channels = find_channels(stretch.first_vector, count);          \
       channels.vector < (GROUP == 1 ? stretch.end_vector : stretch.first_vector + 1); \
       channels = find_channels(channels.vector + 1, count))

INLINE struct Stretch find_stretch(uint task, const struct Lines lines) {
  const int vectors = divide_up(lines.channels, WIDTH);
  const uint bands = divide_up(vectors, lines.task_vectors);
  const uint pieces = divide_up(lines.across.output, lines.task_pixels);
  const int task_lines = GROUP == 1 ? lines.task_lines : 1;
  const uint strips = divide_up(lines.down.output, task_lines);
  const uint strip = task / bands / pieces;
  struct Stretch found;
  found.first_vector = task % bands * lines.task_vectors;
  found.end_vector = min(found.first_vector + lines.task_vectors, vectors);
  found.y = strip % strips * task_lines;
  found.end_y = min(found.y + task_lines, lines.down.output);
  found.begin = task / bands % pieces * lines.task_pixels;
  found.end = min(found.begin + lines.task_pixels, lines.across.output);
  found.image = strip / strips * lines.down.input;
  found.line_start = (strip / strips * lines.down.output + found.y) * lines.across.output;
  return found;
}

INLINE struct Tensor input_pixel(const struct Tensor input, const struct Lines lines, const struct Stretch stretch,
                                 int y, int x) {
  return from(input, ((stretch.image + y) * lines.across.input + x) * input.pixel_stride);
}

INLINE void store_pixel(Vector value, const struct Tensor output, const struct Stretch stretch, int x,
                        const struct Channels channels) {
  scatter(value, output, (stretch.line_start + x) * output.pixel_stride + channels.first, 1, channels.first_lane,
          WIDTH);
}

// A task of `Nest`.
struct Patch {
  struct Steps start;
  int columns;
  int rows;
  int layers;
};

INLINE struct Steps advanced(struct Steps at, const struct Steps step, int count) {
  at.target += count * step.target;
  at.first += count * step.first;
  at.second += count * step.second;
  return at;
}

INLINE struct Patch find_patch(uint task, const struct Nest nest) {
  const uint across = divide_up(nest.counts[0], nest.patch_columns);
  const uint down = divide_up(nest.counts[1], nest.patch_rows);
  const int column = task % across * nest.patch_columns;
  const int row = task / across % down * nest.patch_rows;
  struct Patch found;
  found.columns = min(nest.patch_columns, nest.counts[0] - column);
  found.rows = min(nest.patch_rows, nest.counts[1] - row);
  found.layers = 1;
  found.start = advanced(advanced(nest.start, nest.steps[0], column), nest.steps[1], row);
  uint rest = task / across / down;
  UNROLL for (int level = 2; level < kMostLoops; ++level) {
    if (level >= nest.depth) continue;
    const int span = GROUP == 1 && level == 2 ? nest.patch_layers : 1;
    const uint pieces = divide_up(nest.counts[level], span);
    const int first = rest % pieces * span;
    if (level == 2) found.layers = min(span, nest.counts[level] - first);
    found.start = advanced(found.start, nest.steps[level], first);
    rest /= pieces;
  }
  return found;
}

#define EACH_STEP(name, count) for (int name = 0; name < (GROUP == 1 ? count : 1); ++name)

// Runs the statement for each vector of this item's patch, which starts `at` and has `count` lanes, `step` apart. On
// a GPU a patch is one vector. On a CPU, whole vectors have a loop of their own, in which the sizes are constants.
#define FOR_PATCH(tasks, nest, statement)                                                          \
  if (task_index() < tasks) {                                                                      \
    const struct Patch patch = find_patch(task_index(), nest);                                     \
    const bool in_order = GROUP == 1 && nest.steps[0].target == 1 && nest.steps[0].first == 1;     \
    EACH_STEP(layer, patch.layers) EACH_STEP(row, patch.rows) {                                    \
      struct Steps at = advanced(advanced(patch.start, nest.steps[2], layer), nest.steps[1], row); \
      int left = patch.columns;                                                                    \
      for (const struct Steps step = {1, 1, nest.steps[0].second}; in_order && left >= WIDTH;      \
           left -= WIDTH, at = advanced(at, step, WIDTH)) {                                        \
        const int count = WIDTH;                                                                   \
        statement;                                                                                 \
      }                                                                                            \
      for (const struct Steps step = nest.steps[0]; left > 0;                                      \
           left = GROUP == 1 ? left - WIDTH : 0, at = advanced(at, step, WIDTH)) {                 \
        const int count = min(WIDTH, left);                                                        \
        statement;                                                                                 \
      }                                                                                            \
    }                                                                                              \
  }
