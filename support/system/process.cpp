#include "support/system/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstring>

#include "support/error.h"
#include "support/io/files.h"

namespace ridge {
namespace {

constexpr int kNotFound = 127;

// Returns the status from waitpid. A limit of 0 is none.
int run_to_end(std::vector<std::string>& command, int out, int err, unsigned limit_seconds) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  const pid_t process = fork();
  if (process < 0) fail<std::runtime_error>("cannot start {}: {}", command[0], std::strerror(errno));
  if (process == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    alarm(limit_seconds);  // it outlasts exec
    execvp(arguments[0], arguments.data());
    _exit(kNotFound);
  }
  int status = 0;
  while (waitpid(process, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

bool was_not_found(int status) { return WIFEXITED(status) && WEXITSTATUS(status) == kNotFound; }

std::string failure_of(int status) {
  if (WIFSIGNALED(status)) {
    return WTERMSIG(status) == SIGALRM ? "passed its time limit"
                                       : fmt::format("was stopped: {}", strsignal(WTERMSIG(status)));
  }
  return WEXITSTATUS(status) == 0 ? "" : fmt::format("failed with status {}", WEXITSTATUS(status));
}

}  // namespace

void run_program(std::vector<std::string> command) {
  const int status = run_to_end(command, STDERR_FILENO, STDERR_FILENO, 0);
  const std::string name = Path(command[0]).filename();
  if (was_not_found(status)) fail("{} is needed, and is not on the PATH", name);
  if (status != 0) fail<std::runtime_error>("{} {}", name, failure_of(status));
}

Captured capture_program(std::vector<std::string> command, double limit_seconds) {
  const MemoryFile out;
  const MemoryFile err;
  const auto writer = [](const MemoryFile& file) {
    return FileDescriptor(open(file.path().c_str(), O_WRONLY | O_CLOEXEC));
  };
  const auto limit = static_cast<unsigned>(std::ceil(std::min(limit_seconds, 1e9)));
  const int status = run_to_end(command, writer(out).number(), writer(err).number(), limit);
  if (was_not_found(status)) fail("cannot run '{}': it is no program here, or it lacks a library", command[0]);
  return {failure_of(status), read_file(out.path()), read_file(err.path())};
}

}  // namespace ridge
