#include "bench/harness/startup.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "models/formats/weight_guard.h"
#include "support/cli/secrets.h"
#include "support/io/input_guard.h"

namespace ridge {

CommandLine start_program(int argc, char** argv, std::string (*show)(const std::string& argument)) {
  // If standard output is closed, the first file to be opened would take its number, and get the results.
  while (fcntl(STDOUT_FILENO, F_GETFD) < 0 && open("/dev/null", O_RDONLY) >= 0) {
  }
  guard_inputs(check_no_model_needs);
  CommandLine line{{argv, argv + argc}, {argv[0]}};
  // A process shows its arguments to every user, and so does a worker until it has started.
  for (int i = 1; i < argc; ++i) {
    hide_in_messages(argv[i], line.shown.emplace_back(show(argv[i])));
    std::strncpy(argv[i], line.shown.back().c_str(), std::strlen(argv[i]));
  }
  return line;
}

}  // namespace ridge
