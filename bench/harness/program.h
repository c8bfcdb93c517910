#pragma once

#include "bench/harness/harness.h"
#include "bench/remote/bundle.h"

namespace ridge {

// What one benchmark program measures. Its functions are called once its options are parsed.
struct Sweep {
  // Rows that are only listed need no weights.
  std::function<std::vector<Row>(bool only_listed)> make_rows;
  // For --target: the options that name local files. `pack` adds those files to the bundle, and returns the arguments
  // that replace the options on the target.
  std::vector<std::string> file_options;
  std::function<std::vector<std::string>(Bundle&)> pack;
};

// `command` has the program's own options, and gains those that all share. Returns the exit status.
int run_benchmark_program(Command& command, int argc, char** argv, const Sweep& sweep);

}  // namespace ridge
