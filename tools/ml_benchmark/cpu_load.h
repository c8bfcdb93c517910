#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "support/clock.h"
#include "support/numeric/tensor.h"

namespace ridge::ml_benchmark {

// Samples how busy each CPU is, whoever uses it, from its construction on.
class CpuLoad {
 public:
  explicit CpuLoad(std::vector<int> cpus);

  // Says that the samples since the last call were taken during this row, whose name must need no quoting.
  void end_row(const std::string& name);
  // A header, then a line for each sample of a finished row: the time, the row, and a percentage for each CPU.
  std::string csv() const;

 private:
  struct Ticks {
    Index busy = 0;
    Index all = 0;
  };

  std::vector<Ticks> read_ticks() const;
  void sample();

  std::vector<int> cpus_;
  Stopwatch clock_;
  mutable std::mutex mutex_;
  std::condition_variable_any never_;
  std::vector<Ticks> last_;
  std::vector<std::pair<double, std::vector<double>>> waiting_;  // samples that have no row yet
  std::string lines_;
  std::jthread sampler_;
};

}  // namespace ridge::ml_benchmark
