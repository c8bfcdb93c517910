#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/io/path.h"

// Running other programs, from the PATH and with no shell.
namespace ridge {

using Environment = std::map<std::string, std::string>;

struct ProcessOptions {
  std::map<int, int> descriptors;  // from a descriptor of the child to the one of this process that it copies
  std::vector<int> cpus;           // where it is confined before it starts; empty for those of this process
  double limit_seconds = 0;        // after which it is stopped; 0 is no limit
  Environment environment;         // added to that of this process
};

struct ProcessEnding {
  int status = 0;
  int signal = 0;  // the one that ended it, if any did

  bool not_found() const;
  bool timed_out() const;
  // Such as "failed with status 1"; empty if it ended well.
  std::string failure() const;
};

// A running program. It never outlives this object, or this process.
class ChildProcess {
 public:
  ChildProcess(std::vector<std::string> command, const ProcessOptions& options);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { stop(); }

  pid_t id() const { return id_; }
  ProcessEnding wait();
  // Kills it. One that is already dying keeps its own ending.
  ProcessEnding stop();
  // Empty if it still runs at `deadline`, which is in monotonic_seconds().
  std::optional<ProcessEnding> wait_until(double deadline);
  // Kills it without waiting, since a process that is stuck in a driver may never end.
  void abandon();

 private:
  pid_t id_ = -1;
};

// Runs a program to its end. What it prints goes to standard error. Throws InputError if there is no such program, and
// std::runtime_error if it fails.
void run_program(const std::vector<std::string>& command);

struct Captured {
  ProcessEnding ending;
  std::string out;
  std::string err;
};

// Runs a program to its end, with no input, and returns what it printed. Throws InputError if there is no such program.
Captured capture_program(const std::vector<std::string>& command, double limit_seconds = 0);

// Runs programs side by side, with no input. Those that still run at `deadline`, which is in monotonic_seconds(), are
// stopped and have timed out. It returns within a second of that, whatever they do.
std::vector<Captured> capture_programs(const std::vector<std::vector<std::string>>& commands, double deadline,
                                       const Environment& environment = {});

// Where the PATH has this program.
std::optional<Path> find_program(const std::string& name);

}  // namespace ridge
