#include "support/system/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstring>
#include <deque>
#include <thread>
#include <utility>

#include "support/clock.h"
#include "support/error.h"
#include "support/io/files.h"
#include "support/system/machine.h"
#include "support/text.h"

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

ProcessEnding ending_of(int status) {
  return WIFSIGNALED(status) ? ProcessEnding{.signal = WTERMSIG(status)} : ProcessEnding{.status = WEXITSTATUS(status)};
}

// A program with no input, whose output is kept in memory.
class Capture {
 public:
  Capture(const std::vector<std::string>& command, ProcessOptions options) {
    const FileDescriptor input = open_for_child("/dev/null", O_RDONLY);
    const FileDescriptor output = open_for_child(out_.path(), O_WRONLY);
    const FileDescriptor errors = open_for_child(err_.path(), O_WRONLY);
    options.descriptors = {
        {STDIN_FILENO, input.number()}, {STDOUT_FILENO, output.number()}, {STDERR_FILENO, errors.number()}};
    process_.emplace(command, options);
  }

  ChildProcess& process() { return *process_; }
  Captured result(const ProcessEnding& ending) const {
    return {ending, read_file(out_.path()), read_file(err_.path())};
  }

 private:
  MemoryFile out_;
  MemoryFile err_;
  std::optional<ChildProcess> process_;
};

}  // namespace

bool ProcessEnding::not_found() const { return status == kNotFound; }

bool ProcessEnding::timed_out() const { return signal == SIGALRM; }

std::string ProcessEnding::failure() const {
  if (timed_out()) return "passed its time limit";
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
    for (const auto& [name, value] : options.environment) setenv(name.c_str(), value.c_str(), 1);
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
  return ending_of(status);
}

ProcessEnding ChildProcess::stop() {
  if (id_ > 0) kill(id_, SIGKILL);
  return wait();
}

std::optional<ProcessEnding> ChildProcess::wait_until(double deadline) {
  constexpr std::chrono::milliseconds kBetweenLooks(10);
  int status = 0;
  while (id_ > 0 && waitpid(id_, &status, WNOHANG) == 0) {
    if (monotonic_seconds() >= deadline) return std::nullopt;
    std::this_thread::sleep_for(kBetweenLooks);
  }
  id_ = -1;
  return ending_of(status);
}

void ChildProcess::abandon() {
  if (const pid_t id = std::exchange(id_, -1); id > 0) kill(id, SIGKILL);
}

void run_program(const std::vector<std::string>& command) {
  const ProcessEnding ending = ChildProcess(command, {.descriptors = {{STDOUT_FILENO, STDERR_FILENO}}}).wait();
  const std::string name = Path(command[0]).filename();
  if (ending.not_found()) fail("{} is needed, and is not on the PATH", name);
  if (!ending.failure().empty()) fail<std::runtime_error>("{} {}", name, ending.failure());
}

Captured capture_program(const std::vector<std::string>& command, double limit_seconds) {
  Capture capture(command, {.limit_seconds = limit_seconds});
  const ProcessEnding ending = capture.process().wait();
  if (ending.not_found()) fail("cannot run '{}': it is no program here, or it lacks a library", command[0]);
  return capture.result(ending);
}

std::vector<Captured> capture_programs(const std::vector<std::vector<std::string>>& commands, double deadline,
                                       const Environment& environment) {
  constexpr double kSecondsToTidyUp = 0.5;
  std::deque<Capture> captures;
  for (const auto& command : commands) captures.emplace_back(command, ProcessOptions{.environment = environment});
  std::vector<ProcessEnding> endings;
  for (Capture& capture : captures) {
    const std::optional<ProcessEnding> ending = capture.process().wait_until(deadline);
    if (!ending) kill(capture.process().id(), SIGTERM);
    endings.push_back(ending.value_or(ProcessEnding{.signal = SIGALRM}));
  }
  const double last_moment = monotonic_seconds() + kSecondsToTidyUp;
  std::vector<Captured> results;
  for (Capture& capture : captures) {
    if (!capture.process().wait_until(last_moment)) capture.process().abandon();
    results.push_back(capture.result(endings[results.size()]));
  }
  return results;
}

std::optional<Path> find_program(const std::string& name) {
  const char* folders = std::getenv("PATH");
  for (const Path folder : split(folders != nullptr ? folders : "/usr/bin:/bin", ':')) {
    const Path file = std::filesystem::absolute(folder / name);
    if (access(file.c_str(), X_OK) == 0 && !std::filesystem::is_directory(file)) return file;
  }
  return std::nullopt;
}

}  // namespace ridge
