#include "support/system/cgroup.h"

#include <algorithm>
#include <fstream>

#include "support/text.h"

namespace ridge {
namespace {

std::optional<double> read_quota(const Path& group) {
  std::string line = read_system_line(group / "cpu.max");
  if (line.empty()) {
    line = read_system_line(group / "cpu.cfs_quota_us") + " " + read_system_line(group / "cpu.cfs_period_us");
  }
  const std::vector<std::string_view> fields = words(line);
  if (fields.size() != 2) return std::nullopt;
  const double allowed = parse_number<double>(fields[0]).value_or(0);  // "max" and -1 mean no limit
  const double period = parse_number<double>(fields[1]).value_or(0);
  if (allowed <= 0 || period <= 0) return std::nullopt;
  return allowed / period;
}

}  // namespace

CpuLimit read_cpu_limit(const Path& root) {
  CpuLimit limit;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() < 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && std::ranges::count(split(fields[1], ','), "cpu") == 0) continue;

    const Path mount = root / (unified ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    for (Path group = Path(fields[2]).relative_path();; group = group.parent_path()) {
      if (const std::optional<double> quota = read_quota(mount / group)) {
        limit.quota = std::min(*quota, limit.quota.value_or(*quota));
        limit.throttled_periods += read_system_counter(mount / group / "cpu.stat", "nr_throttled").value_or(0);
      }
      if (group.empty()) break;
    }
  }
  return limit;
}

}  // namespace ridge
