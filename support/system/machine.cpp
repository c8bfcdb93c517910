#include "support/system/machine.h"

#include <fmt/format.h>
#include <hwloc.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <tuple>

#include "support/error.h"
#include "support/system/cgroup.h"
#include "support/text.h"

namespace ridge {
namespace {

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

Topology load_topology() {
  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) throw std::bad_alloc();
  Topology topology(raw, hwloc_topology_destroy);
  // It would otherwise visit every CPU, those outside the affinity mask too, to ask each about itself.
  hwloc_topology_set_flags(raw, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (hwloc_topology_load(raw) != 0) fail<std::runtime_error>("hwloc cannot read this machine's topology");
  return topology;
}

// Higher is faster. hwloc calls this "efficiency".
int speed_class(hwloc_topology_t topology, hwloc_obj_t cpu) {
  int speed = 0;
  const int kind = hwloc_cpukinds_get_by_cpuset(topology, cpu->cpuset, 0);
  if (kind >= 0) hwloc_cpukinds_get_info(topology, kind, nullptr, &speed, nullptr, nullptr, 0);
  return speed;
}

std::vector<int> best_first(hwloc_topology_t topology, std::span<const int> allowed) {
  std::map<hwloc_obj_t, int> taken_on_core;
  std::vector<std::tuple<int, int, int>> ranked;
  for (const int number : allowed) {
    hwloc_obj_t cpu = hwloc_get_pu_obj_by_os_index(topology, number);
    if (cpu == nullptr) continue;
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, cpu);
    ranked.emplace_back(taken_on_core[core != nullptr ? core : cpu]++, -speed_class(topology, cpu), number);
  }
  std::ranges::sort(ranked);
  std::vector<int> cpus(ranked.size());
  std::ranges::transform(ranked, cpus.begin(), [](const auto& rank) { return std::get<2>(rank); });
  return cpus;
}

void sort_by_kind(hwloc_topology_t topology, Machine& found) {
  const auto speed = [&](int cpu) { return speed_class(topology, hwloc_get_pu_obj_by_os_index(topology, cpu)); };
  const int slowest = speed(std::ranges::min(found.cpus, {}, speed));
  for (const int cpu : found.cpus) (speed(cpu) > slowest ? found.big_cpus : found.little_cpus).push_back(cpu);
  if (found.big_cpus.empty()) found.big_cpus = found.cpus;
}

Index cache_bytes(hwloc_topology_t topology, hwloc_obj_t cpu, hwloc_obj_type_t level) {
  hwloc_obj_t cache = hwloc_get_ancestor_obj_by_type(topology, level, cpu);
  return cache == nullptr ? 0 : static_cast<Index>(cache->attr->cache.size);
}

std::string inherited_info(hwloc_obj_t cpu, const char* key) {
  for (hwloc_obj_t part = cpu; part != nullptr; part = part->parent) {
    if (const char* value = hwloc_obj_get_info_by_name(part, key)) return std::string(trim(value));
  }
  return "";
}

// Linux gives an Arm core numbers in place of a name: its maker, and its part.
std::string arm_core_name(int cpu) {
  constexpr std::uint64_t kArmItself = 0x41;
  static const std::map<std::uint64_t, std::string> names = {
      {0xd03, "Cortex-A53"},  {0xd05, "Cortex-A55"},  {0xd07, "Cortex-A57"},  {0xd08, "Cortex-A72"},
      {0xd09, "Cortex-A73"},  {0xd0a, "Cortex-A75"},  {0xd0b, "Cortex-A76"},  {0xd0c, "Neoverse-N1"},
      {0xd0d, "Cortex-A77"},  {0xd40, "Neoverse-V1"}, {0xd41, "Cortex-A78"},  {0xd44, "Cortex-X1"},
      {0xd46, "Cortex-A510"}, {0xd47, "Cortex-A710"}, {0xd49, "Neoverse-N2"}, {0xd4f, "Neoverse-V2"}};
  const std::string text =
      read_system_line(fmt::format("/sys/devices/system/cpu/cpu{}/regs/identification/midr_el1", cpu));
  const std::uint64_t identity = std::strtoull(text.c_str(), nullptr, 16);
  if (identity == 0) return "unknown";
  const std::uint64_t maker = identity >> 24 & 0xff;
  const std::uint64_t part = identity >> 4 & 0xfff;
  return maker == kArmItself && names.contains(part) ? names.at(part) : fmt::format("Arm {:#x}:{:#x}", maker, part);
}

// Each kind of core, the fastest first.
std::string model_name(hwloc_topology_t topology, const std::vector<int>& cpus) {
  std::vector<std::string> names;
  for (const int cpu : cpus) {
    std::string name = inherited_info(hwloc_get_pu_obj_by_os_index(topology, cpu), "CPUModel");
    if (const std::string core = arm_core_name(cpu); name.empty() || core != "unknown") name = core;
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return fmt::format("{}", fmt::join(names, " + "));
}

cpu_set_t mask_of(std::span<const int> cpus) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (const int cpu : cpus) CPU_SET(cpu, &mask);
  return mask;
}

}  // namespace

std::string cpu_flags() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("flags") || line.starts_with("Features")) return line;
  }
  return "";
}

Index memory_bytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

Index Machine::usable_cpus() const {
  const Index count = std::ssize(cpus);
  return cpu_quota ? std::clamp(static_cast<Index>(*cpu_quota), Index{1}, count) : count;
}

std::vector<int> Machine::best_cpus(Index count) const {
  if (count > std::ssize(cpus)) {
    fail("{} cores were asked for, and this process may use only {} (CPU {})", count, cpus.size(),
         fmt::join(cpus, ", "));
  }
  return {cpus.begin(), cpus.begin() + count};
}

Index Machine::cache_flush_bytes() const {
  return std::max(3 * (l3_bytes + l2_bytes * std::ssize(cpus)), Index{32} << 20);
}

const Machine& machine() {
  static const Machine probed = probe_machine(allowed_cpus());
  return probed;
}

Machine probe_machine(std::span<const int> allowed) {
  const Topology topology = load_topology();
  Machine found{.cpus = best_first(topology.get(), allowed), .cpu_quota = read_cpu_limit().quota};
  if (found.cpus.empty()) fail<std::runtime_error>("hwloc knows none of the CPUs that this process may use");

  sort_by_kind(topology.get(), found);
  hwloc_obj_t first = hwloc_get_pu_obj_by_os_index(topology.get(), found.cpus[0]);
  found.cpu_model = model_name(topology.get(), found.cpus);
  found.l1_bytes = cache_bytes(topology.get(), first, HWLOC_OBJ_L1CACHE);
  found.l2_bytes = cache_bytes(topology.get(), first, HWLOC_OBJ_L2CACHE);
  found.l3_bytes = cache_bytes(topology.get(), first, HWLOC_OBJ_L3CACHE);
  found.governor =
      read_system_line(fmt::format("/sys/devices/system/cpu/cpu{}/cpufreq/scaling_governor", found.cpus[0]));
  if (found.governor.empty()) found.governor = "none";
  return found;
}

std::vector<int> allowed_cpus() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) != 0) {
    fail<std::runtime_error>("cannot read the affinity mask: {}", std::strerror(errno));
  }
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

void pin_to_cpus(std::span<const int> cpus) {
  const cpu_set_t mask = mask_of(cpus);
  if (sched_setaffinity(0, sizeof(mask), &mask) != 0) {
    fail<std::runtime_error>("cannot pin to CPU {}: {}", fmt::join(cpus, ", "), std::strerror(errno));
  }
}

// A thread may end at any moment, so a failure for one is no error.
Confinement::Confinement(std::span<const int> cpus) {
  const cpu_set_t mask = mask_of(cpus);
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    const pid_t thread = std::stoi(task.path().filename());
    cpu_set_t former;
    if (sched_getaffinity(thread, sizeof(former), &former) != 0) continue;
    former_.emplace_back(thread, former);
    sched_setaffinity(thread, sizeof(mask), &mask);
  }
}

Confinement::~Confinement() {
  for (const auto& [thread, mask] : former_) sched_setaffinity(thread, sizeof(mask), &mask);
}

}  // namespace ridge
