#pragma once

#include <optional>

#include "bench/worker/protocol.h"
#include "kernels/runtime/runtime.h"
#include "kernels/validation/standalone_kernel.h"
#include "support/io/files.h"
#include "support/system/machine.h"

namespace ridge {

struct KernelJob {
  Problem problem;
  std::string descriptor;  // these two name the problem
  Index batch;
  const Provider* provider;
  Index threads;
  Choices choices;
  Index cpus;  // the number of CPUs, which selects the peaks
  bool cold;

  // As in a network: a convolution has a bias, and a norm's scale and shift are constants.
  KernelCase seeded() const;
  // Images arrive channels-last. The four axes of a matmul or an attention are not an image's.
  Layout arriving() const;
};

// What the reference provider computes for a job.
struct ReferenceOutputs {
  Tensor expected;
  Tensor in_f32;  // before any input or weight is rounded; empty where the job is in f32
};

// A kernel in this process, on buffers of its own layouts: prepared, checked and warm.
class TimedKernel {
 public:
  // Throws Unsupported, or std::runtime_error for a wrong answer.
  TimedKernel(const KernelJob& job, const KernelCase& kernel_case,
              const std::function<const ReferenceOutputs&()>& references);

  const protocol::LoadKernel::Reply& loaded() const { return loaded_; }
  void run() const { standalone_.kernel().run(); }
  protocol::TimeKernel::Reply time(Index runs) const;

 private:
  void check(const ReferenceOutputs& references, Kernel& kernel);
  double warm_up() const;
  void prepare_cold_copies(const KernelCase& kernel_case, const ReferenceOutputs& references, double run_seconds);
  void prepare_round() const;
  void run_round(Index runs) const;

  KernelJob job_;
  Provider provider_;  // the job's, with kernels for what it runs only in parts
  Runtime runtime_;
  StandaloneKernel standalone_;
  protocol::LoadKernel::Reply loaded_{};
  std::vector<KernelPtr> copies_;
  AlignedMemory eviction_buffer_;
  std::optional<Confinement> confinement_;
};

// These convert a job to and from the request that carries it to a worker.
protocol::LoadKernel to_request(const KernelJob& job, const Path& expected, const Path& expected_in_f32);
KernelJob from_request(const protocol::LoadKernel& request);

}  // namespace ridge
