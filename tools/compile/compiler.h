#pragma once

#include "models/core/model.h"
#include "tools/compile/backend.h"
#include "tools/compile/platform.h"

namespace ridge::compile {

// What the user asked for, as it was typed.
struct CompileRequest {
  std::string backend = "c";
  std::string platform = "host";
  std::vector<std::string> features;
  std::vector<std::string> settings;
  std::string records;
};

struct Compiled {
  // Adds a comment to model.h that the weights are synthetic.
  void mark_synthetic();

  Artifacts artifacts;  // model.h is the first
  Index rom;
  Index ram;
  std::string plan;  // as text
};

class Compiler {
 public:
  // Throws InputError for whatever is wrong with the request itself.
  explicit Compiler(const CompileRequest& request);

  // Adds the input sizes that the request gives.
  ModelOptions loading(ModelOptions options) const;
  // Throws Unsupported for a layer that the backend lacks, and InputError past a limit.
  Compiled compile(const Graph& source, const std::string& model_name) const;

 private:
  Graph in_backend_types(const Graph& source) const;
  void check_kernels(const Plan& plan) const;

  const Backend& backend_;
  const Platform& platform_;
  Job job_;
  Planning planning_;
  std::optional<Index> max_ram_;
  std::optional<Index> max_rom_;
};

}  // namespace ridge::compile
