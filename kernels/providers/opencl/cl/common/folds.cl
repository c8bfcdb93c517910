// Reductions, in which a team of a work-group's items takes one line of `AxisLines`. Each member folds its share of the
// line's vectors, and the team then joins those results in a tree.

#define FOLD(operation, x, y) \
  (operation == kAdd ? x + y : operation == kMultiply ? x * y : operation == kMax ? (x < y ? y : x) : (x > y ? y : x))

INLINE float neutral(int operation) {
  return operation == kAdd ? 0 : operation == kMultiply ? 1 : operation == kMax ? -INFINITY : INFINITY;
}

struct Team {
  int index;  // among all the teams
  bool busy;  // the items of a team without a task must still reach the barriers
  int size;
  int member;
  int spacing;  // from one member's local index to the next's
};

// Neighbouring items should read neighbouring memory. So if lines are interleaved, teams are too.
INLINE struct Team find_team(int tasks, int size, bool interleaved) {
  if (GROUP == 1) size = 1;
  const uint item = get_local_id(0);
  const uint teams = GROUP / size;
  struct Team found = {group_index() * teams + (interleaved ? item % teams : item / size)};
  found.busy = found.index * size < tasks;
  found.size = size;
  found.member = interleaved ? item / teams : item % size;
  found.spacing = interleaved ? teams : 1;
  return found;
}

// Sets every member's `value` to the fold of them all, by `expression` of x and y. `shared` has GROUP elements.
#define ACROSS_TEAM(type, value, team, shared, expression)                    \
  if (GROUP > 1) {                                                            \
    const int item = get_local_id(0);                                         \
    shared[item] = value;                                                     \
    barrier(CLK_LOCAL_MEM_FENCE);                                             \
    for (int reach = team.size / 2; reach > 0; reach /= 2) {                  \
      if (team.member < reach) {                                              \
        const type x = shared[item], y = shared[item + reach * team.spacing]; \
        shared[item] = expression;                                            \
      }                                                                       \
      barrier(CLK_LOCAL_MEM_FENCE);                                           \
    }                                                                         \
    value = shared[item - team.member * team.spacing];                        \
    barrier(CLK_LOCAL_MEM_FENCE);                                             \
  }

struct Line {
  struct Team team;
  int start;
  int step;
  int length;  // 0 for a team without a task
};

INLINE struct Line find_line(int tasks, const struct AxisLines lines) {
  const struct Team team = find_team(tasks, lines.team, lines.inner > 1);
  const int length = team.busy ? lines.length : 0;
  const int start = team.index / lines.inner * length * lines.inner + team.index % lines.inner;
  const struct Line found = {team, start, lines.inner, length};
  return found;
}

#define EACH_OWN_VECTOR(line) for (int i = line.team.member * WIDTH; i < line.length; i += line.team.size * WIDTH)

INLINE Vector load_at(const struct Tensor tensor, const struct Line line, int i) {
  return gather(tensor, line.start + i * line.step, line.step, 0, min(WIDTH, line.length - i));
}

INLINE void store_at(Vector value, const struct Tensor tensor, const struct Line line, int i) {
  scatter(value, tensor, line.start + i * line.step, line.step, 0, min(WIDTH, line.length - i));
}

INLINE Vector lane_numbers(void) {
  float lanes[WIDTH];
  UNROLL for (int i = 0; i < WIDTH; ++i) lanes[i] = i;
  return LOAD(lanes);
}

// Folds the vector at `i` into `total`, ignoring lanes past the end of the line.
INLINE Vector fold_in(int operation, Vector total, Vector value, const struct Line line, int i) {
  if (line.length - i < WIDTH) value = lane_numbers() < (float)(line.length - i) ? value : (Vector)neutral(operation);
  return FOLD(operation, total, value);
}

// Folds the lanes of all the members' totals. Every member gets the result.
INLINE float across_team(int operation, Vector total, const struct Team team, local float* shared) {
  float lanes[WIDTH];
  STORE(total, lanes);
  UNROLL for (int reach = WIDTH / 2; reach > 0; reach /= 2) {
    UNROLL for (int i = 0; i < WIDTH / 2; ++i) {
      if (i < reach) lanes[i] = FOLD(operation, lanes[i], lanes[i + reach]);
    }
  }
  float result = lanes[0];
  ACROSS_TEAM(float, result, team, shared, FOLD(operation, x, y))
  return result;
}

INLINE float fold_line(int operation, const struct Tensor input, const struct Line line, local float* shared) {
  Vector total = neutral(operation);
  EACH_OWN_VECTOR(line) total = fold_in(operation, total, load_at(input, line, i), line, i);
  return across_team(operation, total, line.team, shared);
}
