// Exact arithmetic on integers and booleans, and the remainders of any type.
KERNEL arithmetic(const struct Header header, global ELEMENT* target, global const ELEMENT* first,
                  global const ELEMENT* second, const struct Nest nest, int operation) {
  FOR_PATCH(
      header.tasks, nest,
      {READ_OPERAND(ELEMENT, x, first + at.first, step.first) READ_OPERAND(ELEMENT, y, second + at.second, step.second)
           WRITE_RESULT(ELEMENT, target + at.target, combine_elements(operation, x[lane], y[lane]))})
}
