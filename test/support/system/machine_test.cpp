#include "support/system/machine.h"

#include <hwloc.h>

#include <cstdlib>

#include "support/system/cgroup.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

Machine probe_synthetic(const char* topology, const std::vector<int>& allowed) {
  setenv("HWLOC_SYNTHETIC", topology, 1);
  Machine probed = probe_machine(allowed);
  unsetenv("HWLOC_SYNTHETIC");
  return probed;
}

TEST(Machine, TakesPhysicalCoresBeforeTheirSiblings) {
  EXPECT_THAT(probe_synthetic("core:3 pu:2", {0, 1, 2, 3, 4, 5}).cpus, ElementsAre(0, 2, 4, 1, 3, 5));
}

TEST(Machine, StaysInsideAMaskWithoutCpuZero) {
  const Machine host = probe_synthetic("core:4 pu:2", {3, 4, 5});
  EXPECT_THAT(host.best_cpus(2), ElementsAre(3, 4));
  EXPECT_THAT(input_error([&] { host.best_cpus(4); }), HasSubstr("4 cores were asked for"));
}

// A synthetic topology has no kinds of core, so they are added, and the whole goes through XML.
Machine probe_kinds(const char* description, const std::vector<const char*>& kinds, const std::vector<int>& allowed) {
  const TemporaryFolder folder;
  hwloc_topology_t topology = nullptr;
  hwloc_topology_init(&topology);
  hwloc_topology_set_synthetic(topology, description);
  hwloc_topology_load(topology);
  hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
  for (int speed = 0; speed < std::ssize(kinds); ++speed) {
    hwloc_bitmap_list_sscanf(cpus, kinds[speed]);
    hwloc_cpukinds_register(topology, cpus, speed, 0, nullptr, 0);
  }
  hwloc_topology_export_xml(topology, folder.path("topology.xml").c_str(), 0);
  hwloc_bitmap_free(cpus);
  hwloc_topology_destroy(topology);
  const ScopedVariable file("HWLOC_XMLFILE", folder.path("topology.xml"));
  return probe_machine(allowed);
}

TEST(Machine, TellsBigCoresFromLittleOnes) {
  const std::vector<const char*> phone = {"0-3", "4-6", "7"};
  const Machine whole = probe_kinds("core:8 pu:1", phone, {0, 1, 2, 3, 4, 5, 6, 7});
  EXPECT_THAT(whole.best_cpus(5), ElementsAre(7, 4, 5, 6, 0));
  EXPECT_THAT(whole.big_cpus, ElementsAre(7, 4, 5, 6));
  EXPECT_THAT(whole.little_cpus, ElementsAre(0, 1, 2, 3));

  const Machine alike = probe_kinds("core:8 pu:1", phone, {1, 2});
  EXPECT_THAT(alike.big_cpus, ElementsAre(1, 2));
  EXPECT_EQ(alike.little_cpus, alike.big_cpus);
  EXPECT_THAT(probe_kinds("core:4 pu:1", {"2-3", "0-1"}, {0, 1, 2, 3}).big_cpus, ElementsAre(0, 1));
}

TEST(Machine, AQuotaLimitsTheUsableCpus) {
  Machine host{.cpus = std::vector<int>(64), .cpu_quota = 2};
  EXPECT_EQ(host.usable_cpus(), 2);
  host.cpu_quota = 0.5;
  EXPECT_EQ(host.usable_cpus(), 1);
  host.cpu_quota.reset();
  EXPECT_EQ(host.usable_cpus(), 64);
}

TEST(Cgroup, TakesTheTightestQuotaOfAllAncestors) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/pod/box\n");
  root.write("sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
  EXPECT_EQ(read_cpu_limit(root.path()).quota, std::nullopt);
  root.write("sys/fs/cgroup/pod/cpu.max", "200000 100000\n");
  root.write("sys/fs/cgroup/pod/cpu.stat", "nr_periods 50\nnr_throttled 7\n");
  root.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  EXPECT_EQ(read_cpu_limit(root.path()).quota, 2);
  EXPECT_EQ(read_cpu_limit(root.path()).throttled_periods, 7);
}

TEST(Cgroup, ReadsVersionOneAsAContainerSeesIt) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "150000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(read_cpu_limit(root.path()).quota, 1.5);
}

}  // namespace
}  // namespace ridge
