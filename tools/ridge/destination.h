#pragma once

#include "bench/agreement.h"
#include "models/conversion.h"
#include "support/command.h"

namespace ridge {

struct DestinationOptions {
  void add_to(Command& command);

  std::string path;
  std::string format;
};

// The file that a command writes a model to.
class Destination {
 public:
  // Throws InputError now for a file that could not be written later.
  explicit Destination(const DestinationOptions& options);

  const Format& format() const { return *format_; }

  struct Draft {
    Conversion conversion;
    Agreement read_back;  // with the model, at its precision
  };
  // Throws Unsupported with the layers that the format cannot express.
  Draft draft(const Model& model, const std::vector<Tensor>& inputs) const;
  // Writes nothing, and says so, if the draft failed its check. Returns the exit status.
  int save(const Draft& draft) const;
  void print_summary(const Draft& draft, const Graph& graph) const;

 private:
  Path path_;
  const Format* format_;
};

}  // namespace ridge
