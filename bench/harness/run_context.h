#pragma once

#include <set>
#include <string>
#include <vector>

#include "bench/harness/row.h"

namespace ridge {

// What a report says about its sweep, beside what Google Benchmark says about the machine.
class RunContext {
 public:
  // The first value of a key stays.
  void add(const ContextEntries& entries);
  // The build, the peaks of the CPUs, and the inputs. `all_rows` also has those that a resumed report keeps.
  void add_sweep(const std::vector<Row>& rows, const std::vector<Row>& all_rows);
  // The row's device and its peaks, if it has one. That starts a driver, which takes seconds.
  void add_device_of(const Row& row);

 private:
  std::set<std::string> keys_;
  std::set<Index> device_cpu_counts_;
};

}  // namespace ridge
