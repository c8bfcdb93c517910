// As arguments, both values are loaded. That leaves no branch for a CPU to mispredict.
INLINE BITS chosen(uchar truth, BITS x, BITS y) { return truth != 0 ? x : y; }

// Copies the source over the target, where the mask is true.
KERNEL overlay(int tasks, global BITS* target, global const uchar* mask, global const BITS* source,
               const struct Nest nest) {
  FOR_PATCH(tasks, nest, target[at.target] = chosen(mask[at.first], source[at.second], target[at.target]));
}
