#pragma once

#include <functional>

#include "graphs/execution/tuning_records.h"
#include "graphs/ir/graph.h"
#include "kernels/validation/kernel_case.h"

namespace ridge {

struct TuningJob {
  const Provider* provider;  // the engine's own; on the host, other providers compete
  Index threads;
  Choices choices;
  double budget_seconds;                                          // no race starts after this
  bool exhaustive;                                                // times every candidate
  Records known;                                                  // these problems are left alone
  std::function<void(const RecordKey&, const Record&)> on_timed;  // may be empty
};

// One of a network's distinct problems.
struct TunedLayer {
  enum State { timed, known, not_reached };

  RecordKey key;
  Index count = 0;  // how often the network has it
  Layout arriving;
  Index candidates = 0;
  State state = not_reached;
  Record record;
};

// Times candidate kernels for each convolution, GEMM and pooling of an optimised graph, the costliest first.
std::vector<TunedLayer> tune(const Graph& graph, const TuningJob& job);

struct KernelTuningJob {
  const Provider* provider;
  Index threads;
  Choices choices;
  Layout arriving;
  bool cold;  // whether the weights are kept out of the caches
};

// The provider's fastest variant for one tunable problem by itself, for Choices::algorithm. Empty if none gives the
// `expected` output.
std::string tune_kernel(const KernelTuningJob& job, const KernelCase& work, const Tensor& expected);

}  // namespace ridge
