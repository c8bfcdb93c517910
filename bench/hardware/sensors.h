#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/io/files.h"

// Performance counters and energy meters, where the system offers them. Each counts from its construction.
namespace ridge {

struct Event {
  const char* name;
  std::uint32_t type;  // these two as perf_event_open takes them
  std::uint64_t config;
};

// Cycles, instructions, last-level cache misses, and mispredicted branches.
const std::vector<Event>& hardware_events();

// Counts events in the user code of all the threads that a process has now.
class EventCounters {
 public:
  EventCounters(pid_t process, const std::vector<Event>& events);

  // The totals of the events that the system could count.
  std::map<std::string, double> read() const;
  // Why no event can be counted; empty if any can.
  const std::string& unavailable_reason() const { return unavailable_reason_; }

 private:
  std::multimap<std::string, FileDescriptor> counters_;
  std::string unavailable_reason_;
};

// The energy of all the processor packages, whoever spends it, from RAPL.
class EnergyMeter {
 public:
  // `root` is for tests.
  explicit EnergyMeter(const Path& root = "/");

  std::optional<double> joules() const;
  const std::string& unavailable_reason() const { return unavailable_reason_; }

 private:
  std::map<Path, Index> starts_;  // by zone, in microjoules
  std::string unavailable_reason_;
};

}  // namespace ridge
