// Reductions, in which a work-group takes one line of `AxisLines`, and each item every GROUP-th vector of it.

#define FOLD(operation, x, y) \
  (operation == kAdd ? x + y : operation == kMultiply ? x * y : operation == kMax ? (x < y ? y : x) : (x > y ? y : x))

INLINE float neutral(int operation) {
  return operation == kAdd ? 0 : operation == kMultiply ? 1 : operation == kMax ? -INFINITY : INFINITY;
}

struct Line {
  int start;
  int step;
  int length;  // 0 for a group without a task, whose items must still reach the barriers
};

INLINE struct Line find_line(int tasks, const struct AxisLines lines) {
  const int index = group_index();
  const int length = index * GROUP < tasks ? lines.length : 0;
  const struct Line found = {index / lines.inner * length * lines.inner + index % lines.inner, lines.inner, length};
  return found;
}

#define EACH_OWN_VECTOR(line) for (int i = get_local_id(0) * WIDTH; i < line.length; i += GROUP * WIDTH)

INLINE Vector load_at(global const float* from, const struct Line line, int i) {
  return gather(from, line.start + i * line.step, line.step, 0, min(WIDTH, line.length - i));
}

INLINE void store_at(Vector value, global float* to, const struct Line line, int i) {
  scatter(value, to, line.start + i * line.step, line.step, 0, min(WIDTH, line.length - i));
}

// Folds the vector at `i` into `total`, ignoring lanes past the end of the line.
INLINE Vector fold_in(int operation, Vector total, Vector value, const struct Line line, int i) {
  if (line.length - i < WIDTH) {
    float lanes[WIDTH];
    STORE(value, lanes);
    for (int lane = line.length - i; lane < WIDTH; ++lane) lanes[lane] = neutral(operation);
    value = LOAD(lanes);
  }
  return FOLD(operation, total, value);
}

// Folds the lanes of all the items' totals. Every item gets the result.
INLINE float across_group(int operation, Vector total, local float* shared) {
  float lanes[WIDTH];
  STORE(total, lanes);
  float result = lanes[0];
  for (int i = 1; i < WIDTH; ++i) result = FOLD(operation, result, lanes[i]);
#if GROUP > 1
  shared[get_local_id(0)] = result;
  barrier(CLK_LOCAL_MEM_FENCE);
  result = shared[0];
  for (int i = 1; i < GROUP; ++i) result = FOLD(operation, result, shared[i]);
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
  return result;
}

INLINE float fold_line(int operation, global const float* input, const struct Line line, local float* shared) {
  Vector total = neutral(operation);
  EACH_OWN_VECTOR(line) total = fold_in(operation, total, load_at(input, line, i), line, i);
  return across_group(operation, total, shared);
}
