// Copies the source over the target, where the mask is true.
KERNEL overlay(const struct Header header, global BITS* target, global const uchar* mask, global const BITS* source,
               const struct Nest nest) {
  FOR_PATCH(header.tasks, nest,
            {READ_OPERAND(uchar, truths, mask + at.first, step.first) READ_OPERAND(
                BITS, x, source + at.second, step.second) READ_OPERAND(BITS, y, target + at.target, step.target)
                 WRITE_RESULT(BITS, target + at.target, truths[lane] != 0 ? x[lane] : y[lane])})
}
