#include "bench/hardware/sensors.h"

#include <fmt/core.h>
#include <linux/perf_event.h>
#include <unistd.h>

#include "bench/hardware/heat.h"
#include "bench/harness/noise.h"
#include "support/clock.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

TEST(Heat, IsThatOfTheHottestCpuAndLowersTheLimitOnItsClock) {
  const TemporaryFolder root;
  EXPECT_EQ(read_celsius(root.path()), std::nullopt);
  EXPECT_EQ(read_clock_limit({0}, root.path()), 1);
  const auto zone = [&](int number, const char* type, const char* temp) {
    root.write(fmt::format("sys/class/thermal/thermal_zone{}/type", number), type);
    root.write(fmt::format("sys/class/thermal/thermal_zone{}/temp", number), temp);
  };
  zone(0, "battery\n", "61000\n");
  zone(1, "vbat\n", "4200000\n");
  EXPECT_EQ(read_celsius(root.path()), 61);
  zone(2, "cpu-0-0-usr\n", "48500\n");
  zone(3, "CPU-BIG\n", "55000\n");
  EXPECT_EQ(read_celsius(root.path()), 55);
  cool_down(54, 1e6, root.path());  // which is near enough
  const Stopwatch waited;
  cool_down(40, 0.05, root.path());
  EXPECT_GE(waited.seconds(), 0.05);

  root.write("sys/devices/system/cpu/cpu7/cpufreq/scaling_max_freq", "1500000\n");
  root.write("sys/devices/system/cpu/cpu7/cpufreq/cpuinfo_max_freq", "3000000\n");
  EXPECT_EQ(read_clock_limit({0, 7}, root.path()), 0.5);
  EXPECT_EQ((Noise{.governor = "none", .lowest_clock_limit = 0.5}.causes()),
            "the system throttled a CPU to 50% of its clock");
  EXPECT_EQ((Noise{.governor = "none", .first_clock_limit = 0.5, .lowest_clock_limit = 0.5}.causes()), "");
}

TEST(Noises, AreReadForTheAllowedCpusAlone) {
  const TemporaryFolder root;
  root.write("proc/stat", "cpu  9 9 9 9 9 9 9 9\ncpu0 900 0 0 0 0 0 0 0\ncpu1 100 20 30 700 50 10 40 50 0 0\nintr 1\n");
  root.write("sys/devices/system/cpu/cpu1/thermal_throttle/core_throttle_count", "3\n");
  const SystemCounts counts = read_system_counts({1}, root.path());
  EXPECT_DOUBLE_EQ(counts.total_seconds, 10);
  EXPECT_DOUBLE_EQ(counts.busy_seconds, 2);
  EXPECT_DOUBLE_EQ(counts.stolen_seconds, 0.5);
  EXPECT_EQ(counts.thermal_throttles, 3);
}

TEST(Noises, EachCauseIsNamedAndOurOwnLoadIsNone) {
  const Noise quiet =
      noise_between({}, {.total_seconds = 10, .busy_seconds = 9, .own_seconds = 8.8}, {99, 100}, "performance");
  EXPECT_EQ(quiet.warning(), "");
  EXPECT_EQ(quiet.context()[0].second, "none");
  const Noise loud = noise_between({}, {10, 9, 0.5, 4, 2, 3}, {70, 70, 100, 100}, "powersave");
  EXPECT_EQ(
      loud.causes(),
      "other processes took 50% of the CPUs; the hypervisor stole 5% of the CPUs' time; the CPU quota throttled this "
      "run 2 times; "
      "heat throttled the CPUs 3 times; the governor 'powersave' scales the clock; a core's speed drifted by 30%");
}

// A software event takes the same code path as a hardware one, and virtual machines have it too.
TEST(Sensors, CountEventsOrSayWhyNot) {
  EXPECT_NE(EventCounters(getpid(), {{"bogus", PERF_TYPE_SOFTWARE, 9999}}).unavailable_reason(), "");
  const EventCounters counters(getpid(), {{"nanoseconds", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK}});
  if (!counters.unavailable_reason().empty()) GTEST_SKIP() << counters.unavailable_reason();
  for (const double start = thread_cpu_seconds(); thread_cpu_seconds() < start + 0.02;) {
  }
  EXPECT_GT(counters.read().at("nanoseconds"), 1e7);
}

TEST(Sensors, AddUpThePackagesEnergyAcrossAWrap) {
  const TemporaryFolder root;
  EXPECT_FALSE(EnergyMeter(root.path()).joules());
  const auto set = [&](const std::string& zone, const char* name, const char* microjoules) {
    root.write("sys/class/powercap/" + zone + "/name", name);
    root.write("sys/class/powercap/" + zone + "/energy_uj", microjoules);
    root.write("sys/class/powercap/" + zone + "/max_energy_range_uj", "9000000");
  };
  const auto set_all = [&](const char* first, const char* second) {
    set("intel-rapl:0", "package-0", first);
    set("intel-rapl:0:0", "core", first);
    set("intel-rapl-mmio:0", "package-0", first);
    set("intel-rapl:1", "package-1", second);
  };
  set_all("1000000", "8500000");
  const EnergyMeter meter(root.path());
  set_all("3000000", "500000");
  EXPECT_DOUBLE_EQ(meter.joules().value(), 3);
}

}  // namespace
}  // namespace ridge
