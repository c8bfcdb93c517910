#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "bench/worker/passage.h"
#include "graphs/execution/decoder.h"
#include "kernels/core/work.h"

namespace ridge {

// A plan in a worker, and what one run of it means: its inputs once, or a language model's whole passage.
class LoadedNetwork {
 public:
  LoadedNetwork(Plan plan, const Passage& passage);

  const Plan& plan() const { return executor_.plan(); }
  // For a passage they are those of passage_inputs. Its check is run here, and so is its depth.
  void set_inputs(const std::vector<Tensor>& inputs);
  // A passage's are the logits of the check.
  std::vector<Tensor> outputs() const;

  void run();
  // The seconds of each step in a run, and what it does in one.
  std::vector<double> run_timing_steps();
  Work work_of(const Step& step) const;

 private:
  void feed_passage(const std::function<void(Range positions)>& run_plan);

  Executor executor_;
  Passage passage_;
  std::optional<Decoder> decoder_;
  std::vector<std::int64_t> tokens_;
  Tensor checked_logits_;
};

}  // namespace ridge
