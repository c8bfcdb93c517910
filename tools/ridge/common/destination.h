#pragma once

#include "bench/validation/accuracy_check.h"
#include "models/formats/conversion.h"
#include "support/cli/command.h"

namespace ridge {

struct DestinationOptions {
  void add_to(Command& command);

  std::string path;
  std::string format;
  bool force = false;
};

// The file that a command writes a model to.
class Destination {
 public:
  // Throws InputError now for a file that could not be written later.
  explicit Destination(const DestinationOptions& options);

  const Format& format() const { return *format_; }
  // Throws InputError if this model's weights would replace ones that must be kept. draft() checks that too.
  void check_fit_for(const Model& model) const;

  // A conversion that has been checked, and not yet saved.
  struct Draft {
    Conversion conversion;
    AccuracyCheck read_back;  // of the files read back, against the model at its precision
  };
  // Throws Unsupported with the layers that the format cannot express.
  Draft draft(const Model& model, const std::vector<Tensor>& inputs) const;
  // Writes the files and prints the conversion's notes. It writes nothing, and says so, if the draft failed its check.
  // Returns the exit status.
  int save(const Draft& draft) const;
  void print_summary(const Draft& draft, const Graph& graph) const;

 private:
  void check_files(const std::vector<Path>& files, bool synthetic) const;
  // The files whose names are known before the model is read.
  std::vector<Path> known_files() const;

  Path path_;
  const Format* format_;
  bool force_;
};

}  // namespace ridge
