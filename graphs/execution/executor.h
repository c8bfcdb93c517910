#pragma once

#include <map>
#include <memory>
#include <vector>

#include "graphs/execution/plan.h"
#include "graphs/ir/graph.h"

namespace ridge {

// Owns the memory of a plan, and runs it.
class Executor {
 public:
  explicit Executor(Plan plan);

  const Plan& plan() const { return plan_; }
  Buffer buffer(SlotId slot) const;

  // Inputs keep their values from run to run.
  void set_inputs(const std::vector<Tensor>& inputs);
  std::vector<Tensor> outputs() const;

  // Waits for the device, if there is one. Allocates nothing.
  void run();
  // Runs the plan, and returns the seconds that each step took.
  std::vector<double> run_timing_steps();

 private:
  void allocate_on_device();

  Plan plan_;
  AlignedMemory arena_;
  // The device's arena, in buffers of Plan::bank_bytes.
  std::vector<std::unique_ptr<DeviceMemory>> banks_;
  std::map<SlotId, std::unique_ptr<DeviceMemory>> device_constants_;
};

// Lowers the graph without optimising it, and runs it once.
std::vector<Tensor> evaluate(Graph graph, const Provider& provider, Index threads, const std::vector<Tensor>& inputs,
                             const Choices& choices = {});

}  // namespace ridge
