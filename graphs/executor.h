#pragma once

#include <vector>

#include "graphs/graph.h"
#include "graphs/plan.h"

namespace ridge {

// A plan with its arena.
class Executor {
 public:
  explicit Executor(Plan plan);

  const Plan& plan() const { return plan_; }

  // Inputs keep their values from run to run.
  void set_inputs(const std::vector<Tensor>& inputs);
  std::vector<Tensor> outputs() const;

  // Allocates nothing.
  void run();
  // The same, with the seconds that each step took.
  std::vector<double> run_timing_steps();

 private:
  Buffer buffer(SlotId slot) const;

  Plan plan_;
  AlignedMemory arena_;
};

// Lowers the graph as it is, and runs it once.
std::vector<Tensor> evaluate(Graph graph, const Provider& provider, Index threads, const std::vector<Tensor>& inputs);

}  // namespace ridge
