#pragma once

#include "models/core/model.h"
#include "tools/compile/backend.h"
#include "tools/compile/platform.h"

namespace ridge::compile {

// What the user asked for, as it was typed.
struct Order {
  std::string backend = "c";
  std::string platform = "host";
  std::vector<std::string> features;
  std::vector<std::string> settings;
  std::string records;
};

struct Compiled {
  // Has model.h say that the weights are synthetic.
  void mark_synthetic();

  Artifacts artifacts;  // model.h is the first
  Index rom;
  Index ram;
  std::string plan;  // as text
};

class Compiler {
 public:
  // Throws InputError for whatever is wrong with the order itself.
  explicit Compiler(const Order& order);

  // Adds the sizes that the order gives.
  ModelOptions loading(ModelOptions options) const;
  // Throws Unsupported for a layer that the backend lacks, and InputError past a limit.
  Compiled compile(const Graph& source, const std::string& model_name) const;

 private:
  Graph in_own_precision(Graph graph) const;
  void check_kernels(const Plan& plan) const;

  const Backend& backend_;
  const Platform& platform_;
  Job job_;
  Planning planning_;
  std::optional<Index> max_ram_;
  std::optional<Index> max_rom_;
};

}  // namespace ridge::compile
