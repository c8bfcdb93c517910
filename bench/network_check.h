#pragma once

#include <vector>

#include "bench/agreement.h"
#include "bench/protocol.h"
#include "models/model.h"

// What a network is checked against before it is timed.
namespace ridge {

struct CheckedModel {
  Model model;
  std::vector<FinalSoftmax> softmaxes;
};

// The model with the logits among its outputs.
CheckedModel with_logits(Model model);

Model load_requested(const protocol::Load& request);

// The outputs of the graph as it is, with no pass applied, from the reference provider on the seeded inputs.
// They are cached under a hash of the graph and all its weights.
std::vector<Tensor> reference_outputs(const Graph& graph);

}  // namespace ridge
