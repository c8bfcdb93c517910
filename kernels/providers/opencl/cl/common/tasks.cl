// How a work-item finds its work. Every kernel runs in work-groups of GROUP items and takes the number of `tasks`
// first: an item whose task is not below that does nothing. On a CPU a group is one item with a long task. On a GPU
// tasks are small, and neighbouring items touch neighbouring memory.

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void

// The host spreads a long range of tasks over two dimensions.
INLINE int task_index(void) { return get_global_id(1) * get_global_size(0) + get_global_id(0); }
INLINE int group_index(void) { return get_group_id(1) * get_num_groups(0) + get_group_id(0); }

INLINE int divide_up(int value, int divisor) { return (value + divisor - 1) / divisor; }
INLINE bool inside(int position, int size) { return (uint)position < (uint)size; }

// Where an output's first tap lies in the input.
INLINE int first_tap(const struct Axis axis, int output) { return output * axis.stride - axis.pad; }

// A task of `Lines`. A last, partial vector is moved back to end with the channels, so that it can be loaded whole;
// only its lanes from `first_lane` on are this task's to store.
struct Stretch {
  int vector;
  int channel;
  int first_lane;
  int y;
  int begin;  // the output columns
  int end;
  int image;       // the offset of `channel` in the input's first pixel
  int line_start;  // the number of the output line's first pixel
};

INLINE struct Stretch find_stretch(int task, const struct Lines lines) {
  const int vectors = divide_up(lines.channels, WIDTH);
  const int pieces = divide_up(lines.across.output, lines.task_pixels);
  const int line = task / vectors / pieces;
  struct Stretch found;
  found.vector = task % vectors;
  found.channel = min(found.vector * WIDTH, lines.channels - WIDTH);
  found.first_lane = found.vector * WIDTH - found.channel;
  found.y = line % lines.down.output;
  found.begin = task / vectors % pieces * lines.task_pixels;
  found.end = min(found.begin + lines.task_pixels, lines.across.output);
  const int pixels_before = line / lines.down.output * lines.down.input * lines.across.input;
  found.image = lines.input.offset + pixels_before * lines.input.pixel_stride + found.channel;
  found.line_start = line * lines.across.output;
  return found;
}

INLINE int input_offset(const struct Lines lines, const struct Stretch stretch, int y, int x) {
  return stretch.image + (y * lines.across.input + x) * lines.input.pixel_stride;
}

INLINE void store_pixel(Vector value, global float* output, const struct Lines lines, const struct Stretch stretch,
                        int x) {
  const int offset = lines.output.offset + (stretch.line_start + x) * lines.output.pixel_stride + stretch.channel;
  scatter(value, output, offset, 1, stretch.first_lane, WIDTH);
}

// A task of `Nest`.
struct Patch {
  struct Steps start;
  int columns;
  int rows;
};

INLINE struct Steps advanced(struct Steps at, const struct Steps step, int count) {
  at.target += count * step.target;
  at.first += count * step.first;
  at.second += count * step.second;
  return at;
}

INLINE struct Patch find_patch(int task, const struct Nest* nest) {
  const int across = divide_up(nest->counts[0], nest->patch_columns);
  const int down = divide_up(nest->counts[1], nest->patch_rows);
  const int column = task % across * nest->patch_columns;
  const int row = task / across % down * nest->patch_rows;
  struct Patch found;
  found.columns = min(nest->patch_columns, nest->counts[0] - column);
  found.rows = min(nest->patch_rows, nest->counts[1] - row);
  found.start = advanced(advanced(nest->start, nest->steps[0], column), nest->steps[1], row);
  for (int level = 2, rest = task / across / down; level < nest->depth; rest /= nest->counts[level++]) {
    found.start = advanced(found.start, nest->steps[level], rest % nest->counts[level]);
  }
  return found;
}

// One of the panels of a `GemmParams`, of `width` columns.
struct Panel {
  int weights;  // the offset of its bias
  int input_channel;
  int output_channel;
  int columns;  // those that exist
};

INLINE int gemm_depth(const struct GemmParams p) { return p.down.kernel_size * p.across.kernel_size * p.group_inputs; }

INLINE struct Panel find_panel(int index, int width, const struct GemmParams p) {
  const int group = (p.first_panel + index) / p.group_panels;
  const int column = (p.first_panel + index) % p.group_panels * width;
  const struct Panel found = {index * (1 + gemm_depth(p)) * width, group * p.group_inputs,
                              group * p.group_outputs + column, min(width, p.group_outputs - column)};
  return found;
}
