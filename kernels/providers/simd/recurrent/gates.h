#pragma once

#include "kernels/ops/matrix/recurrent.h"
#include "kernels/types/window.h"

// What one step of a recurrent layer does after its matrix products.
namespace ridge::simd {

// Some units of some items of the batch. The pointers are to the start of the whole step.
struct GatePass {
  Range items;
  Range units;
  Index size;              // all the units of an item
  const float* projected;  // [batch, gates, size]: the input times its weights, with their bias
  const float* products;   // the same for the state
  const float* peepholes;  // [3, size], or null
  const float* hidden;     // [batch, size], like the rest
  const float* cell;
  float* next_hidden;
  float* next_cell;  // may be `cell`
};

// For a GRU that resets before the product: writes the hidden state times the reset gate, as [batch, size].
void reset_state(const Recurrent& op, const GatePass& pass, float* target);

void advance_state(const Recurrent& op, const GatePass& pass);

}  // namespace ridge::simd
