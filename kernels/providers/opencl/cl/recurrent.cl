// The steps of a recurrent layer with GATES gates, once its inputs have been multiplied by their weights. A work-group
// takes one item of the batch, and its items take the hidden units in panels of one vector each. A panel's weights are
// the bias and then a row for each unit of the state, and a row has GROUP vectors for each gate.

#define PANEL (GROUP * WIDTH)
#define EACH_OWN_UNIT for (int unit = get_local_id(0) * WIDTH; unit < p.hidden; unit += PANEL)

INLINE Vector load_units(const struct Tensor row, int unit, const struct RecurrentParams p) {
  return gather(row, unit, 1, 0, min(WIDTH, p.hidden - unit));
}

INLINE void store_units(Vector value, const struct Tensor row, int unit, const struct RecurrentParams p) {
  scatter(value, row, unit, 1, 0, min(WIDTH, p.hidden - unit));
}

INLINE Vector squash(Vector x, const struct PostOps function, const struct RecurrentParams p) {
  return activate(bounded(x, -p.clip, p.clip), function);
}

// The state times its weights, plus their bias, for gates [begin, end) of a vector of units.
INLINE void multiply(Vector acc[GATES], int begin, int end, const struct Tensor state, global const Vector* weights,
                     int unit, const struct RecurrentParams p) {
#define EACH_GATE UNROLL for (int g = 0; g < GATES; ++g) if (g >= begin && g < end)
  weights += unit / PANEL * (1 + p.hidden) * GATES * GROUP + get_local_id(0);
  EACH_GATE acc[g] = weights[g * GROUP];
  for (int k = 0; k < p.hidden; ++k) {
    weights += GATES * GROUP;
    EACH_GATE acc[g] += broadcast(state, k) * weights[g * GROUP];
  }
}

KERNEL recurrent(const struct Header header, TENSOR(output), TENSOR(scratch), global const Vector* weights,
                 TENSOR(first_state), TENSOR(peepholes), const struct RecurrentParams p) {
  OPEN(output, 0);
  OPEN(scratch, 1);
  OPEN(first_state, 2);
  OPEN(peepholes, 3);
  // A group without a task takes no steps, since all its items must reach the same barriers.
  const int item = group_index();
  const int steps = item * GROUP < header.tasks ? p.steps : 0;
  const int plane = p.batch * p.hidden;
  output = from(output, item * p.hidden);
  first_state = from(first_state, item * p.hidden);

  for (int done = 0; done < steps; ++done) {
    const int step = p.reverse ? steps - 1 - done : done;
    const struct Tensor next = from(output, step * plane);
    const struct Tensor state = done == 0 ? first_state : from(next, p.reverse ? plane : -plane);
    const struct Tensor projected = from(scratch, (step * p.batch + item) * GATES * p.hidden);
#define INPUT(gate) load_units(from(projected, (gate)*p.hidden), unit, p)
    Vector acc[GATES];

#if GATES == 1
    EACH_OWN_UNIT {
      multiply(acc, 0, 1, state, weights, unit, p);
      store_units(squash(INPUT(0) + acc[0], p.candidate, p), next, unit, p);
    }
#elif GATES == 3
    // Unless the reset comes after the product, the candidate needs the whole reset state, and so a second round.
    const struct Tensor reset_state = from(scratch, p.carried + item * 2 * p.hidden);
    const struct Tensor updates = from(reset_state, p.hidden);
#if !RESETS_AFTER
    EACH_OWN_UNIT {
      multiply(acc, 0, 2, state, weights, unit, p);
      store_units(squash(INPUT(0) + acc[0], p.gate, p), updates, unit, p);
      store_units(squash(INPUT(1) + acc[1], p.gate, p) * load_units(state, unit, p), reset_state, unit, p);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    EACH_OWN_UNIT {
      multiply(acc, RESETS_AFTER ? 0 : 2, 3, RESETS_AFTER ? state : reset_state, weights, unit, p);
      const Vector update = RESETS_AFTER ? squash(INPUT(0) + acc[0], p.gate, p) : load_units(updates, unit, p);
      if (RESETS_AFTER) acc[2] *= squash(INPUT(1) + acc[1], p.gate, p);
      const Vector candidate = squash(INPUT(2) + acc[2], p.candidate, p);
      store_units((1 - update) * candidate + update * load_units(state, unit, p), next, unit, p);
    }
#else
#define PEEP(row, cell) (p.has_peepholes ? cell * load_units(from(peepholes, (row)*p.hidden), unit, p) : (Vector)0)
    const struct Tensor cells = from(output, steps * plane);
    EACH_OWN_UNIT {
      multiply(acc, 0, 4, state, weights, unit, p);
      const Vector before = load_units(done == 0 ? from(first_state, plane) : cells, unit, p);
      const Vector admit = squash(INPUT(0) + acc[0] + PEEP(0, before), p.gate, p);
      const Vector keep = p.couples_gates ? 1 - admit : squash(INPUT(2) + acc[2] + PEEP(2, before), p.gate, p);
      const Vector cell = keep * before + admit * squash(INPUT(3) + acc[3], p.candidate, p);
      store_units(cell, cells, unit, p);
      store_units(squash(INPUT(1) + acc[1] + PEEP(1, cell), p.gate, p) * activate(cell, p.cell), next, unit, p);
    }
#endif
    barrier(CLK_GLOBAL_MEM_FENCE);
  }
}
