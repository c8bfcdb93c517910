#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/io/files.h"

// What the hardware can tell of a stretch of work, where the system allows. Each counts from its construction.
namespace ridge {

struct Event {
  const char* name;
  std::uint32_t type;  // these two as perf_event_open takes them
  std::uint64_t config;
};

// Cycles, instructions, misses of the last cache, and mispredicted branches.
const std::vector<Event>& hardware_events();

// Counts events in the user code of all the threads that a process has now.
class EventCounters {
 public:
  EventCounters(pid_t process, const std::vector<Event>& events);

  // Those that the system gives.
  std::map<std::string, double> read() const;
  // Why it gives none; empty if it gives any.
  const std::string& absence() const { return absence_; }

 private:
  std::multimap<std::string, FileDescriptor> counters_;
  std::string absence_;
};

// The energy of all the processor packages, whoever spends it, from RAPL.
class EnergyMeter {
 public:
  // `root` is for tests.
  explicit EnergyMeter(const Path& root = "/");

  std::optional<double> joules() const;
  const std::string& absence() const { return absence_; }

 private:
  std::map<Path, Index> starts_;  // by zone, in microjoules
  std::string absence_;
};

}  // namespace ridge
