INLINE int outcome(ELEMENT x, ELEMENT y) { return x < y ? kLess : x == y ? kEqual : x > y ? kGreater : kUnordered; }

KERNEL compare(const struct Header header, global uchar* target, global const ELEMENT* first,
               global const ELEMENT* second, const struct Nest nest, int relation) {
  FOR_PATCH(
      header.tasks, nest,
      {READ_OPERAND(ELEMENT, x, first + at.first, step.first) READ_OPERAND(ELEMENT, y, second + at.second, step.second)
           WRITE_RESULT(uchar, target + at.target, (outcome(VALUE(x[lane]), VALUE(y[lane])) & relation) != 0)})
}
