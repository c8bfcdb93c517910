#pragma once

#include <memory>

#include "bench/engines/model_export.h"
#include "graphs/execution/executor.h"
#include "graphs/precision/calibration.h"
#include "tools/dump/landmarks.h"
#include "tools/dump/request.h"

namespace ridge {

// How a command runs a model.
struct Setup {
  const Engine* engine;
  Precision precision;
  Index threads;
  Choices choices;
  AskedPrecision asked = precision;

  // The same setup, with the precision resolved for this file. Throws Unsupported if the engine cannot run it so.
  Setup for_file(const ModelFile& file) const;
  // The model in this precision. For int8, one without scales of its own is calibrated on these inputs.
  Model prepared(Model model, const Samples& samples) const;
  Model prepared(Model model, const std::vector<Tensor>& inputs) const;
};

// A prepared model on its engine: in this process for a provider, and in a worker for a framework.
class Inference {
 public:
  Inference(Setup setup, Model model);

  std::vector<Tensor> run(const std::vector<Tensor>& inputs);
  bool ran_file_as_it_is() const { return framework_.as_it_is; }
  // Null for a framework.
  const Plan* plan() const { return executor_ != nullptr ? &executor_->plan() : nullptr; }

 private:
  Setup setup_;
  std::unique_ptr<Executor> executor_;
  std::unique_ptr<ModelExport> model_export_;
  double time_limit_;
  ModelExport::Started framework_;
};

struct DumpedRuns {
  std::vector<Tensor> outputs;  // the model's own, from the last run
  Path folder;                  // empty if nothing was dumped
  std::vector<Landmark> landmarks;
};

// How engines see a model's file when it gains the outputs of a dump.
ModelFile dumped_file(const Model& model);

// Prepares a model that still has all its layers, runs it so many times, and dumps the runs that are asked for.
DumpedRuns run_and_dump(const Setup& setup, const Model& model, const std::string& model_name,
                        const std::vector<Tensor>& inputs, Index runs, const DumpRequest& request);

}  // namespace ridge
