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
#include <utility>

#include "support/error.h"
#include "support/io/files.h"
#include "support/system/machine.h"

namespace ridge {
namespace {

constexpr int kNotFound = 127;

// In the child. The sources are first moved out of the way, since one may have the number of another's target.
bool connect_descriptors(std::map<int, int>& descriptors) {
  for (auto& [target, source] : descriptors) source = fcntl(source, F_DUPFD_CLOEXEC, descriptors.rbegin()->first + 1);
  return std::ranges::all_of(descriptors, [](const auto& pair) { return dup2(pair.second, pair.first) >= 0; });
}

FileDescriptor open_for_child(const Path& path, int access) {
  return FileDescriptor(open(path.c_str(), access | O_CLOEXEC));
}

}  // namespace

bool ProcessEnding::not_found() const { return status == kNotFound; }

std::string ProcessEnding::failure() const {
  if (signal == SIGALRM) return "passed its time limit";
  if (signal != 0) return fmt::format("was stopped: {}", strsignal(signal));
  return status == 0 ? "" : fmt::format("failed with status {}", status);
}

ChildProcess::ChildProcess(std::vector<std::string> command, const ProcessOptions& options) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  std::map<int, int> descriptors = options.descriptors;
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ < 0) fail<std::runtime_error>("cannot start {}: {}", command[0], std::strerror(errno));
  if (id_ > 0) return;
  [&]() noexcept {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // however the parent ends, even by SIGKILL
    if (!options.cpus.empty()) pin_to_cpus(options.cpus);
    alarm(static_cast<unsigned>(std::ceil(std::min(options.limit_seconds, 1e9))));  // it outlasts exec
    if (getppid() == parent && connect_descriptors(descriptors)) execvp(arguments[0], arguments.data());
    _exit(kNotFound);
  }();
}

ProcessEnding ChildProcess::wait() {
  int status = 0;
  if (const pid_t id = std::exchange(id_, -1); id > 0) {
    while (waitpid(id, &status, 0) < 0 && errno == EINTR) {
    }
  }
  return WIFSIGNALED(status) ? ProcessEnding{.signal = WTERMSIG(status)} : ProcessEnding{.status = WEXITSTATUS(status)};
}

ProcessEnding ChildProcess::stop() {
  if (id_ > 0) kill(id_, SIGKILL);
  return wait();
}

void run_program(const std::vector<std::string>& command) {
  const ProcessEnding ending = ChildProcess(command, {.descriptors = {{STDOUT_FILENO, STDERR_FILENO}}}).wait();
  const std::string name = Path(command[0]).filename();
  if (ending.not_found()) fail("{} is needed, and is not on the PATH", name);
  if (!ending.failure().empty()) fail<std::runtime_error>("{} {}", name, ending.failure());
}

Captured capture_program(const std::vector<std::string>& command, double limit_seconds) {
  const MemoryFile out;
  const MemoryFile err;
  const FileDescriptor input = open_for_child("/dev/null", O_RDONLY);
  const FileDescriptor output = open_for_child(out.path(), O_WRONLY);
  const FileDescriptor errors = open_for_child(err.path(), O_WRONLY);
  const ProcessOptions options{.descriptors = {{STDIN_FILENO, input.number()},
                                               {STDOUT_FILENO, output.number()},
                                               {STDERR_FILENO, errors.number()}},
                               .limit_seconds = limit_seconds};
  const ProcessEnding ending = ChildProcess(command, options).wait();
  if (ending.not_found()) fail("cannot run '{}': it is no program here, or it lacks a library", command[0]);
  return {ending, read_file(out.path()), read_file(err.path())};
}

}  // namespace ridge
