#pragma once

#include <string>

#include "support/cli/command.h"
#include "tools/compare/comparison.h"

namespace ridge {

// The options and the output that `compare` and `ab` share.
class GateCommand {
 public:
  void add_to(Command& command);

  // These throw InputError for a bad option.
  Gate gate() const;
  const std::string& metric() const;

  // Prints it, and returns the exit status.
  int print_result(const Comparison& result) const;

 private:
  std::string threshold_;
  std::string memory_threshold_ = "10%";
  std::string error_factor_ = "10";
  std::string metric_ = "real_time";
  bool allow_missing_ = false;
  bool json_ = false;
};

}  // namespace ridge
