#include "bench/hardware/sensors.h"

#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "support/text.h"

namespace ridge {
namespace {

FileDescriptor open_counter(const Event& event, pid_t thread) {
  perf_event_attr settings{};
  settings.size = sizeof(settings);
  settings.type = event.type;
  settings.config = event.config;
  settings.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  settings.exclude_kernel = settings.exclude_hv = 1;
  return FileDescriptor(
      static_cast<int>(syscall(SYS_perf_event_open, &settings, thread, -1, -1, PERF_FLAG_FD_CLOEXEC)));
}

std::string explain_refusal(int error) {
  if (error == EACCES || error == EPERM) return "the system forbids them; see /proc/sys/kernel/perf_event_paranoid";
  if (error == ENOENT || error == ENODEV || error == EOPNOTSUPP)
    return "the machine offers none, as is usual for a virtual one";
  return std::strerror(error);
}

std::optional<Index> read_number(const Path& file) { return parse_number<Index>(read_system_line(file)); }

}  // namespace

const std::vector<Event>& hardware_events() {
  static const std::vector<Event> events = {{"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
                                            {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
                                            {"cache_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
                                            {"branch_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES}};
  return events;
}

EventCounters::EventCounters(pid_t process, const std::vector<Event>& events) {
  for (const Event& event : events) {
    for (const auto& task : std::filesystem::directory_iterator(fmt::format("/proc/{}/task", process))) {
      FileDescriptor counter = open_counter(event, std::stoi(task.path().filename()));
      if (counter.number() >= 0) {
        counters_.emplace(event.name, std::move(counter));
      } else if (errno != ESRCH) {  // a thread may have ended; after any other error the total would be partial
        unavailable_reason_ = explain_refusal(errno);
        counters_.erase(event.name);
        break;
      }
    }
  }
  if (!counters_.empty()) unavailable_reason_.clear();
}

std::map<std::string, double> EventCounters::read() const {
  std::map<std::string, double> totals;
  for (const auto& [name, counter] : counters_) {
    struct {
      std::uint64_t count, enabled, running;
    } reading{};
    if (::read(counter.number(), &reading, sizeof(reading)) != sizeof(reading) || reading.running == 0) continue;
    // With more events than registers, each is counted for only a share of the time.
    totals[name] += static_cast<double>(reading.count) * static_cast<double>(reading.enabled) /
                    static_cast<double>(reading.running);
  }
  return totals;
}

EnergyMeter::EnergyMeter(const Path& root) : unavailable_reason_("this machine has no RAPL meter") {
  std::error_code missing;
  for (const auto& zone : std::filesystem::directory_iterator(root / "sys/class/powercap", missing)) {
    // Other zones are parts of a package, or the same one read another way.
    const bool package = read_system_line(zone.path() / "name").starts_with("package");
    if (!package || !zone.path().filename().string().starts_with("intel-rapl:")) continue;
    unavailable_reason_ = "only root may read the RAPL meter";
    if (const std::optional<Index> start = read_number(zone.path() / "energy_uj")) starts_[zone.path()] = *start;
  }
  if (!starts_.empty()) unavailable_reason_.clear();
}

std::optional<double> EnergyMeter::joules() const {
  if (starts_.empty()) return std::nullopt;
  Index total = 0;
  for (const auto& [zone, start] : starts_) {
    const Index now = read_number(zone / "energy_uj").value_or(start);
    total += now - start + (now < start ? read_number(zone / "max_energy_range_uj").value_or(0) : 0);
  }
  return 1e-6 * static_cast<double>(total);
}

}  // namespace ridge
