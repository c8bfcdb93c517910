#pragma once

#include <functional>
#include <map>
#include <memory>

#include "bench/engines/session.h"
#include "models/formats/conversion.h"
#include "support/io/scratch.h"

namespace ridge {

// Starts frameworks on one model. A framework that reads the model's format gets the original file; the others get a
// conversion.
class ModelExport {
 public:
  explicit ModelExport(Model model);

  // A framework at work on a file, whose ports may differ from the model's.
  struct Running {
    std::unique_ptr<Session> session;
    std::vector<PortInFile> inputs;
    std::vector<PortInFile> outputs;

    // Gives the session new outputs.
    void run(std::vector<Tensor> given) const;
  };
  struct Started : Running {
    std::string files;      // what the framework was given and why, for a row's label
    bool as_it_is = false;  // whether that was the original file
  };
  using Check = std::function<bool(const std::vector<Tensor>& outputs)>;
  // Inputs and outputs have the model's order and layout, whatever the file's are. Throws as Session does.
  // A file may give wrong outputs at another size than its own, so the framework resizes it only if there is a `check`.
  Started start(const Launch& launch, const std::vector<Tensor>& inputs, const Check& check = nullptr);
  // The same, and again in the framework's accurate mode, if it has one and its fastest fails the check.
  Started start_at_its_best(Launch launch, const std::vector<Tensor>& inputs, const Check& check);

 private:
  struct Files {
    Path structure;
    Path weights;
    std::vector<PortInFile> inputs;
    std::vector<PortInFile> outputs;
  };

  bool is_resized(const Framework& framework) const;
  // Throws Unsupported with the reason why the file has to be written afresh.
  Running start_on_own_file(const Launch& launch, const std::vector<Tensor>& inputs, const Check& check) const;
  Started start_on_language_model(Launch launch, const std::vector<Tensor>& inputs);
  const Files& converted(const Framework& framework);
  Running start_on(const Files& files, Launch launch, std::vector<Tensor> inputs) const;

  Model model_;
  ScratchFolder scratch_;
  std::map<std::pair<std::string, bool>, Files> converted_;  // by format, and whether integers became real
};

// The overhead of a call into a framework: the time of one run of a network that does next to nothing.
double call_seconds(const Launch& launch);

}  // namespace ridge
