// The `count` best values of each line. A line is shared by TEAM items, which is 1 or a whole work-group. Each keeps
// the positions of the best of its own values in a heap, with the worst on top, and then sorts them. A value's place in
// the output is its place there, plus how many of the other items' come before it.

// Values are compared by keys, of which the larger wins. The two zeros have one key, and every NaN the largest.
#if ELEMENT_f32
typedef int Key;
INLINE Key ascending_key(float x) {
  const int sign = as_int(x) >> 31;
  const int key = ((as_int(x) & INT_MAX) ^ sign) - sign;
  return isnan(x) ? INT_MAX : key;
}
#else
typedef ELEMENT Key;
INLINE Key ascending_key(ELEMENT x) { return VALUE(x); }
#endif

struct Values {
  global const ELEMENT* first;
  int step;
  Key inversion;  // all ones if the smallest are wanted
};

INLINE Key key_at(const struct Values values, int position) {
  return ascending_key(values.first[position * values.step]) ^ values.inversion;
}

INLINE bool precedes(const struct Values values, int a, int b) {
  return key_at(values, a) > key_at(values, b) || (key_at(values, a) == key_at(values, b) && a < b);
}

// Puts a position into the heap at `hole`, or as far below that as it belongs.
INLINE void sink(global int* heap, int size, int hole, int position, const struct Values values) {
  for (int child = 2 * hole + 1; child < size; hole = child, child = 2 * hole + 1) {
    if (child + 1 < size && precedes(values, heap[child], heap[child + 1])) ++child;
    if (!precedes(values, position, heap[child])) break;
    heap[hole] = heap[child];
  }
  heap[hole] = position;
}

INLINE int heap_size(int member, int length, int count) { return min(divide_up(length - member, TEAM), count); }

// A heap of one, as for an ArgMax, needs no branches.
INLINE int find_best(int member, int length, const struct Values values) {
  int best = member;
  Key highest = key_at(values, member);
  for (int position = member + TEAM; position < length; position += TEAM) {
    const Key key = key_at(values, position);
    best += (key > highest) * (position - best);
    highest = max(key, highest);
  }
  return best;
}

// Leaves the best positions of this member's share of the line in `heap`, in order.
INLINE void sort_best(global int* heap, int size, int member, int length, const struct Values values) {
  if (size == 1) *heap = find_best(member, length, values);
  if (size <= 1) return;
  for (int i = size - 1; i >= 0; --i) sink(heap, size, i, member + i * TEAM, values);
  Key worst = key_at(values, heap[0]);
  for (int position = member + size * TEAM; position < length; position += TEAM) {
    if (key_at(values, position) <= worst) continue;
    sink(heap, size, 0, position, values);
    worst = key_at(values, heap[0]);
  }
  while (--size > 0) {
    const int last = heap[size];
    heap[size] = heap[0];
    sink(heap, size, 0, last, values);
  }
}

INLINE int count_preceding(global const int* sorted, int size, int position, const struct Values values) {
  int low = 0;
  while (low < size) {
    const int middle = (low + size) / 2;
    if (precedes(values, sorted[middle], position)) {
      low = middle + 1;
    } else {
      size = middle;
    }
  }
  return low;
}

KERNEL top_k(const struct Header header, global ELEMENT* output, global const ELEMENT* input, const struct Steps start,
             const struct AxisLines lines, global INDEX* positions, int first_position, global int* scratch,
             int first_heap, int count, int largest) {
  // An item without a task has an empty line, since it must still reach the barrier.
  const int task = task_index();
  const int line = task / TEAM;
  const int member = task % TEAM;
  const int length = task < header.tasks ? lines.length : 0;
  const int capacity = heap_size(0, length, count);
  const int size = heap_size(member, length, count);
  const int outer = line / lines.inner;
  const struct Values values = {input + start.first + outer * length * lines.inner + line % lines.inner, lines.inner,
                                largest ? 0 : -1};
  global int* heaps = scratch + first_heap + line * TEAM * capacity;
  sort_best(heaps + member * capacity, size, member, length, values);
#if TEAM > 1
  barrier(CLK_GLOBAL_MEM_FENCE);
#endif
  for (int i = 0; i < size; ++i) {
    const int position = heaps[member * capacity + i];
    int rank = i;
    for (int other = 0; other < TEAM && rank < count; ++other) {
      if (other == member) continue;
      rank += count_preceding(heaps + other * capacity, heap_size(other, length, count), position, values);
    }
    if (rank >= count) break;
    const int place = (outer * count + rank) * lines.inner + line % lines.inner;
    output[start.target + place] = values.first[position * values.step];
    positions[first_position + place] = position;
  }
}
