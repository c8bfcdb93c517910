#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/cli/command.h"

namespace ridge {

// How a network's runs follow one another. By default that is back to back, on one instance.
struct Conditions {
  bool cold = false;
  std::optional<double> rate;      // runs a second, on each stream
  std::optional<Index> streams;    // instances at once
  std::optional<double> duration;  // in seconds, in the place of a number of runs

  Index instances() const { return streams.value_or(1); }
  double period() const { return rate ? 1 / *rate : 0; }
  // What they add to a benchmark's name, such as "/rate:30".
  std::string name_segments() const;
};

// --cold, --rate, --streams and --duration.
class ConditionOptions {
 public:
  void add_to(Command& command);
  // One for each combination. Throws InputError.
  std::vector<Conditions> expand() const;

 private:
  bool cold_ = false;
  std::vector<std::string> rates_;
  std::string streams_;
  std::string duration_;
};

}  // namespace ridge
