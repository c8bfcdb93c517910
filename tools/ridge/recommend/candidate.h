#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/networks/instance.h"
#include "bench/reports/typical_time.h"

namespace ridge {

// What the user will accept.
struct Budget {
  std::optional<double> seconds;  // for the 99th percentile
  std::optional<double> error;
  std::optional<double> megabytes;
};

// An engine, a precision and a number of threads, with what has been measured of them.
struct Candidate {
  NetworkJob job;
  std::vector<Quartiles> repetitions;  // each in a fresh worker
  std::vector<double> latencies;       // of them all
  double error = 0;
  double megabytes = 0;
  std::string settings;        // as in a row's label
  bool runs_own_file = false;  // see Instance
  std::string flaw;            // why its answers cannot be trusted, if they cannot

  bool is_framework() const { return job.engine->framework != nullptr; }
  // With any device, as in a row.
  std::string engine_name() const;
  // As "simd in int8 on 2 threads".
  std::string name() const;
  TypicalTime time() const { return TypicalTime::of(repetitions); }
  double fastest_seconds() const;
  std::optional<double> p99_seconds() const { return p99_of(latencies); }

  // Empty if it fits. Without enough runs for a p99, the slowest run stands for that.
  std::string why_unfit(const Budget& budget) const;
  bool fits(const Budget& budget) const { return why_unfit(budget).empty(); }
  // Whether only its slowest runs stand in the way, if anything does.
  bool may_fit(const Budget& budget) const;
};

}  // namespace ridge
