// Exact arithmetic on integers and booleans, and the remainders of any type.
KERNEL arithmetic(int tasks, global ELEMENT* target, global const ELEMENT* first, global const ELEMENT* second,
                  const struct Nest nest, int operation) {
  FOR_PATCH(tasks, nest, target[at.target] = combine_elements(operation, first[at.first], second[at.second]));
}
