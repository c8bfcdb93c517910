INLINE int outcome(ELEMENT x, ELEMENT y) { return x < y ? kLess : x == y ? kEqual : x > y ? kGreater : kUnordered; }

KERNEL compare(int tasks, global uchar* target, global const ELEMENT* first, global const ELEMENT* second,
               const struct Nest nest, int relation) {
  FOR_PATCH(tasks, nest,
            target[at.target] = (outcome(VALUE(first[at.first]), VALUE(second[at.second])) & relation) != 0);
}
