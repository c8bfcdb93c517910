// Copies along any strides, or with `fill` writes `filler` and reads nothing. BITS is as large as an element.
KERNEL copy(const struct Header header, global BITS* target, global const BITS* source, const struct Nest nest,
            int fill, const struct Bits filler) {
  const BITS given =
      sizeof(BITS) == 8 ? (BITS)(uint)filler.words[1] << 16 << 16 | (uint)filler.words[0] : filler.words[0];
  FOR_PATCH(header.tasks, nest, {
    if (GROUP == 1 && !(step.first == 1 && count == WIDTH)) {  // a CPU gains nothing by gathering a vector first
      EACH_LANE(0, count) target[at.target + lane * step.target] = fill ? given : source[at.first + lane * step.first];
      continue;
    }
    WIDE(BITS) value = given;
    if (!fill) GATHER(BITS, value, source + at.first, step.first, 0, count, 0)
    SCATTER(BITS, value, target + at.target, step.target, 0, count)
  })
}
