// Copies along any strides, or with `fill` writes `filler` and reads nothing. BITS is as large as an element.
KERNEL copy(const struct Header header, global BITS* target, global const BITS* source, const struct Nest nest,
            int fill, const struct Bits filler) {
  const BITS given =
      sizeof(BITS) == 8 ? (BITS)(uint)filler.words[1] << 16 << 16 | (uint)filler.words[0] : filler.words[0];
  FOR_PATCH(header.tasks, nest, {
    // A CPU gains nothing by gathering a vector first.
    if (GROUP == 1 && !fill && !(step.first == 1 && step.target == 1)) {
      global BITS* to = target + at.target;
      global const BITS* from = source + at.first;
      UNROLL for (int lane = 0; lane < WIDTH && lane < count; ++lane, to += step.target, from += step.first) {
        *to = *from;
      }
      continue;
    }
    WIDE(BITS) value = given;
    if (!fill) GATHER(BITS, value, source + at.first, step.first, 0, count, 0)
    SCATTER(BITS, value, target + at.target, step.target, 0, count)
  })
}
