#pragma once

#include <sched.h>

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "support/numeric/tensor.h"

namespace ridge {

struct Machine {
  std::string cpu_model;
  std::string governor;
  Index l1_bytes = 0;  // the data caches of the first CPU below; 0 where there is none or the system does not say
  Index l2_bytes = 0;
  Index l3_bytes = 0;
  // The CPUs that this process may use, best first: one on each physical core, fastest kind first, then their siblings.
  std::vector<int> cpus;
  // Little CPUs are of the slowest kind, and big ones are the rest. Where all are alike, each list has all.
  std::vector<int> big_cpus;
  std::vector<int> little_cpus;
  std::optional<double> cpu_quota;

  // How many threads can run at once, under both the affinity mask and the quota.
  Index usable_cpus() const;
  // The best `count` CPUs. Throws InputError if there are not so many.
  std::vector<int> best_cpus(Index count) const;
  // How many bytes must be read to evict everything else from the caches.
  Index cache_flush_bytes() const;
};

// The system's list of the CPU's optional instructions.
std::string cpu_flags();
Index memory_bytes();

// This machine, probed once.
const Machine& machine();

// Probes hwloc's topology, keeping only the `allowed` CPUs.
Machine probe_machine(std::span<const int> allowed);

std::vector<int> allowed_cpus();

// Confines the calling thread, and the threads that it starts from now on.
void pin_to_cpus(std::span<const int> cpus);

// Confines every thread of this process, a driver's too, until it is destroyed.
class Confinement {
 public:
  explicit Confinement(std::span<const int> cpus);
  Confinement(const Confinement&) = delete;
  Confinement& operator=(const Confinement&) = delete;
  ~Confinement();

 private:
  std::vector<std::pair<pid_t, cpu_set_t>> former_;
};

}  // namespace ridge
