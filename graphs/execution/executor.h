#pragma once

#include <memory>
#include <vector>

#include "graphs/execution/plan.h"
#include "graphs/ir/graph.h"

namespace ridge {

// Owns the memory of a plan, and runs it.
class Executor {
 public:
  explicit Executor(Plan plan);
  Executor(Executor&& other) noexcept;
  Executor& operator=(Executor&& other) noexcept;
  ~Executor();

  const Plan& plan() const { return plan_; }
  Buffer buffer(SlotId slot) const;

  // Inputs keep their values from run to run. One of another type is converted, as Tensor::as does.
  void set_inputs(const std::vector<Tensor>& inputs);
  // Each is f32 or integral.
  std::vector<Tensor> outputs() const;

  // Waits for the device, if there is one. Allocates nothing.
  void run();
  // Runs the plan, and returns the seconds that each step took.
  std::vector<double> run_timing_steps();

 private:
  struct Memory;

  void allocate_on_device();

  Plan plan_;
  std::unique_ptr<Memory> memory_;
};

// Lowers the graph without optimising it, and runs it once.
std::vector<Tensor> evaluate(Graph graph, const Provider& provider, Index threads, const std::vector<Tensor>& inputs,
                             const Choices& choices = {});

}  // namespace ridge
