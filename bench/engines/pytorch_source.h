#pragma once

#include <fmt/format.h>

#include <map>
#include <string>

#include "models/formats/common/writing.h"

namespace ridge {

// The source of a torch.nn.Module, as it is written. No name from the model's file enters it.
class PytorchSource {
 public:
  explicit PytorchSource(Writing& writing) : writing_(writing) {}

  Writing& writing() { return writing_; }
  const Graph& graph() const { return writing_.graph(); }
  const Shape& shape(ValueId value) const { return writing_.shape(value); }

  // These give expressions. `tensor` reads a constant from the weights, and the other two keep it in the module.
  std::string tensor(const Constant& constant);
  std::string parameter(const Constant& constant);
  std::string filters(const Constant& constant);  // channels-last
  std::string member(const std::string& expression);
  std::string operand(ValueId value);

  // Adds a statement to `forward`.
  void assign(ValueId value, const std::string& expression);
  template <class... Args>
  void assign(const Node& node, fmt::format_string<Args...> format, Args&&... args) {
    std::vector<std::string> results;
    for (const ValueId output : node.outputs) results.push_back(operand(output));
    forward_ +=
        fmt::format("        {} = {}\n", fmt::join(results, ", "), fmt::format(format, std::forward<Args>(args)...));
  }

  Written finish(const Path& name) &&;

 private:
  Writing& writing_;
  std::string members_;
  std::string forward_;
  std::string weights_;
  Index member_count_ = 0;
  bool has_filters_ = false;
  std::map<ValueId, std::string> constants_;
};

std::string python_list(const Shape& values);
std::string python_number(float value);
inline const char* python_bool(bool value) { return value ? "True" : "False"; }
// Throws Unsupported for a type that PyTorch lacks.
std::string torch_type(DataType type);

}  // namespace ridge
