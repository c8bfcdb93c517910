#pragma once

#include <string>

#include "bench/engines/session.h"
#include "support/cli/command.h"
#include "support/io/scratch.h"

namespace ridge {

// --instructions.
struct InstructionOption {
  void add_to(Command& command);
  // The value of --threads to use. Throws InputError if the instructions are to be counted on several threads, or
  // nothing here can count them.
  std::string threads(const std::string& given) const;

  bool is_given = false;
};

// Counts the instructions of one run in a worker's user code, by the hardware counters or else under Valgrind.
class InstructionCounter {
 public:
  // "hardware counters" or "valgrind".
  static const std::string& source();

  // How to start the worker that `count` is then given.
  Launch prepare(Launch launch) const;
  double count(WorkerClient& worker) const;

 private:
  ScratchFolder folder_;
};

}  // namespace ridge
