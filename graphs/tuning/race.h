#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "graphs/execution/tuning_records.h"
#include "graphs/tuning/cost_model.h"
#include "kernels/runtime/runtime.h"
#include "kernels/validation/standalone_kernel.h"

namespace ridge {

// Recreates the state of the caches when a network reaches a layer: the other layers' weights have passed through since
// it last ran, and the layer before has just written its input.
class CacheState {
 public:
  explicit CacheState(Index network_weight_bytes);

  void restore(const StandaloneKernel& standalone, const Problem& problem, const Runtime& runtime) const;

 private:
  Index weight_bytes_;
  Index evictor_bytes_;
  AlignedMemory evictor_;
};

// Times the candidate kernels for one problem in interleaved rounds, so that a slowdown of the machine affects all
// alike.
class Race {
 public:
  // `expected` is the reference provider's output for `work`. Both must outlive the race.
  Race(const KernelCase& work, const Tensor& expected, Layout arriving, Runtime& runtime);

  const Problem& problem() const { return work_.problem; }

  // False if the candidate declines the problem. One that fails the accuracy check is refused with a warning.
  bool enter(const KernelCandidate& candidate);

  // The timings are in the order of entry.
  Record run(const CacheState& cache_state);

 private:
  struct Entrant {
    KernelCandidate candidate;
    std::unique_ptr<StandaloneKernel> standalone;
  };

  double conversion_seconds(const Shape& shape, const std::vector<Layout>& layouts) const;

  const KernelCase& work_;
  const Tensor& expected_;
  Layout arriving_;
  Runtime& runtime_;
  std::vector<Entrant> entrants_;
};

}  // namespace ridge
