#include "kernels/providers/simd/recurrent/gates.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/recurrent/gates.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

// As 2 sigmoid(2x) - 1. That cancels near zero, where a series takes over.
HWY_INLINE Vector tanh_from_logistic(Vector x) {
  const Vector square = x * x;
  const Vector series = hn::MulAdd(hn::MulAdd(square, splat(-17.0F / 315), splat(2.0F / 15)), square, splat(-1.0F / 3));
  return hn::IfThenElse(square < splat(1.0F / 16), hn::MulAdd(x * square, series, x),
                        splat(2) / logistic_divisor(x + x) - splat(1));
}

// The formulas go through a stretch of units one function at a time, since a short loop overlaps its iterations where
// a long chain of exponentials and divisions would not. A Line holds such a stretch, in whole vectors.
constexpr Index kStretch = 256;
struct Line {
  HWY_ALIGN float values[kStretch];

  HWY_INLINE Vector operator[](Index i) const { return Whole().load(values + i); }
};

// A stretch of one item's units.
class Stretch {
 public:
  HWY_INLINE Stretch(const Recurrent& op, const GatePass& pass, Index item, Range units)
      : op_(op),
        size_(pass.size),
        count_(units.size()),
        state_(item * size_ + units.begin),
        projected_(pass.projected + item * op.gates() * size_ + units.begin),
        products_(pass.products + item * op.gates() * size_ + units.begin),
        peepholes_(pass.peepholes != nullptr ? pass.peepholes + units.begin : nullptr) {}

  HWY_INLINE void reset(const GatePass& pass, float* target) const {
    Line reset;
    sum(1, reset);
    activate_clipped(op_.activations[0], reset);
    store(target,
          [&](Index i, auto access) RIDGE_INLINE_LAMBDA { return reset[i] * access.load(pass.hidden + state_ + i); });
  }

  HWY_INLINE void advance_rnn(const GatePass& pass) const {
    Line fresh;
    sum(0, fresh);
    activate_clipped(op_.activations[1], fresh);
    store(pass.next_hidden, [&](Index i, auto) RIDGE_INLINE_LAMBDA { return fresh[i]; });
  }

  HWY_INLINE void advance_gru(const GatePass& pass) const {
    Line update;
    Line fresh;
    sum(0, update);
    activate_clipped(op_.activations[0], update);
    if (op_.resets_after_product) {
      sum(1, fresh);
      activate_clipped(op_.activations[0], fresh);
      fill(fresh, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
        return hn::MulAdd(fresh[i], access.load(products_ + 2 * size_ + i), access.load(projected_ + 2 * size_ + i));
      });
    } else {
      sum(2, fresh);
    }
    activate_clipped(op_.activations[1], fresh);
    store(pass.next_hidden, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
      return hn::MulAdd(update[i], access.load(pass.hidden + state_ + i) - fresh[i], fresh[i]);
    });
  }

  HWY_INLINE void advance_lstm(const GatePass& pass) const {
    const float* before = pass.cell + state_;
    Line input;
    Line gate;
    Line cell;
    lstm_gate(0, before, input);
    if (op_.couples_gates) {
      fill(gate, [&](Index i, auto) RIDGE_INLINE_LAMBDA { return splat(1) - input[i]; });
    } else {
      lstm_gate(2, before, gate);
    }
    sum(3, cell);
    activate_clipped(op_.activations[1], cell);
    fill(cell, [&](Index i, auto access)
                   RIDGE_INLINE_LAMBDA { return hn::MulAdd(gate[i], access.load(before + i), input[i] * cell[i]); });
    store(pass.next_cell, [&](Index i, auto) RIDGE_INLINE_LAMBDA { return cell[i]; });
    lstm_gate(1, cell.values, gate);
    activate(op_.activations[2], cell);
    store(pass.next_hidden, [&](Index i, auto) RIDGE_INLINE_LAMBDA { return gate[i] * cell[i]; });
  }

 private:
  template <class Formula>
  HWY_INLINE void fill(Line& line, const Formula& formula) const {
    for_vectors(count_,
                [&](Index i, auto access) RIDGE_INLINE_LAMBDA { Whole().store(formula(i, access), line.values + i); });
  }

  // Into a state of the whole batch.
  template <class Formula>
  HWY_INLINE void store(float* state, const Formula& formula) const {
    for_vectors(count_, [&](Index i, auto access)
                            RIDGE_INLINE_LAMBDA { access.store(formula(i, access), state + state_ + i); });
  }

  HWY_INLINE void sum(Index gate, Line& line) const {
    fill(line, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
      return access.load(projected_ + gate * size_ + i) + access.load(products_ + gate * size_ + i);
    });
  }

  HWY_INLINE void lstm_gate(Index gate, const float* cell, Line& line) const {
    sum(gate, line);
    if (peepholes_ != nullptr) {
      fill(line, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
        return hn::MulAdd(access.load(peepholes_ + gate * size_ + i), access.load(cell + i), line[i]);
      });
    }
    activate_clipped(op_.activations[0], line);
  }

  HWY_INLINE void activate_clipped(const Activation& activation, Line& line) const {
    if (op_.clip != Activation::kUnbounded) activate({Activation::clamp, -op_.clip, op_.clip}, line);
    activate(activation, line);
  }

  HWY_NOINLINE void activate(const Activation& activation, Line& line) const {
    const Index count = round_up(count_, kLanes);
    if (activation.kind != Activation::tanh) return activate_rows(activation, line.values, 1, 0, count);
    for (Index i = 0; i < count; i += kLanes) Whole().store(tanh_from_logistic(line[i]), line.values + i);
  }

  const Recurrent& op_;
  Index size_;
  Index count_;
  Index state_;  // the offset of its first unit in a state
  const float* projected_;
  const float* products_;
  const float* peepholes_;
};

}  // namespace

// Without a target for the reset state, it advances.
void apply_gates(const Recurrent& op, const GatePass& shared, float* reset_target) {
  const GatePass pass = shared;  // vector stores may alias anything, but not a local
  for (Index item = pass.items.begin; item < pass.items.end; ++item) {
    for (Index unit = pass.units.begin; unit < pass.units.end; unit += kStretch) {
      const Stretch stretch(op, pass, item, {unit, std::min(unit + kStretch, pass.units.end)});
      if (reset_target != nullptr) {
        stretch.reset(pass, reset_target);
      } else if (op.kind == Recurrent::lstm) {
        stretch.advance_lstm(pass);
      } else if (op.kind == Recurrent::gru) {
        stretch.advance_gru(pass);
      } else {
        stretch.advance_rnn(pass);
      }
    }
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(apply_gates);

void reset_state(const Recurrent& op, const GatePass& pass, float* target) {
  HWY_DYNAMIC_DISPATCH(apply_gates)(op, pass, target);
}

void advance_state(const Recurrent& op, const GatePass& pass) { HWY_DYNAMIC_DISPATCH(apply_gates)(op, pass, nullptr); }

}  // namespace ridge::simd
#endif
