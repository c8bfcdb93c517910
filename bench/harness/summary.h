#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench/harness/harness.h"
#include "bench/harness/reporter.h"

namespace ridge {

// The closing table: a line for each piece of work and a column for each provider and its own choices, with the fastest
// marked.
class Summary {
 public:
  explicit Summary(const std::vector<Row>& rows) : rows_(rows) {}

  void add(const Run& run);
  // Whether there is more than one column.
  bool has_several_columns() const { return columns().size() > 1; }
  std::string text() const;

 private:
  struct Result {
    std::vector<double> seconds;  // by repetition
    std::vector<double> peak_percent;
    std::string error;
    bool useless = false;
    bool unchecked = false;
  };

  std::vector<std::string> columns() const;
  std::vector<std::string> cells(const std::vector<std::string>& names) const;
  std::string legend() const;

  const std::vector<Row>& rows_;
  std::map<std::string, Result> results_;  // by the row's name
};

}  // namespace ridge
