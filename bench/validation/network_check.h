#pragma once

#include <vector>

#include "bench/validation/accuracy_check.h"
#include "bench/worker/protocol.h"
#include "graphs/precision/quantizer.h"
#include "models/core/model.h"
#include "support/error.h"

// What a network is checked against before it is timed.
namespace ridge {

struct CheckedModel {
  Model model;
  std::vector<FinalSoftmax> softmaxes;
};

// The model with the logits among its outputs.
CheckedModel with_logits(Model model);

Model load_requested(const protocol::Load& request);

// No engine could give the model's answer in this precision.
struct Overflow : Unsupported {
  using Unsupported::Unsupported;
};

// The outputs of the graph from the reference provider, on `inputs` or else on the seeded ones. In f32 no pass is
// applied; otherwise its batch norms are folded before its weights are rounded, as every engine's are. They are cached
// under a hash of the graph, all its weights and any `inputs`, unless f32 cannot hold them. Throws Overflow.
std::vector<Tensor> reference_outputs(const Graph& graph, Precision precision = Precision::f32,
                                      const Ranges& ranges = {}, IntegerRules rules = {},
                                      const std::vector<Tensor>* inputs = nullptr);

// The inputs, with the real ones perturbed by about the rounding error of a precision. The outputs for these show how
// sensitive a network is to rounding.
std::vector<Tensor> perturbed(std::vector<Tensor> inputs, Precision precision);

// The full accuracy check of an engine's outputs on `inputs`. Below f32, how far rounding moves each value is estimated
// from `rounded_otherwise`, ideally the f32 outputs. In f32 it is estimated from perturbed inputs, and only if the
// check would otherwise fail. Integers must be exact, except at near ties, which may also change the rows that
// indices select; see near_ties.h and selected_rows.h.
AccuracyCheck check_outputs(const CheckedModel& checked, const std::vector<Tensor>& inputs,
                            const std::vector<Tensor>& actual, const std::vector<Tensor>& expected, Precision precision,
                            const std::vector<Tensor>& rounded_otherwise);

}  // namespace ridge
