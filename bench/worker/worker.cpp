#include "bench/worker/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "support/clock.h"
#include "support/error.h"
#include "support/system/machine.h"
#include "support/system/self.h"

namespace ridge {
namespace {

constexpr int kCouldNotStart = 127;

}  // namespace

std::vector<std::string> provider_worker_command() {
  std::vector<std::string> command = own_command();
  command.emplace_back(kProviderWorkerFlag);
  return command;
}

bool Channel::send(const std::string& line) const {
  const std::string whole = line + '\n';
  for (std::string_view rest = whole; !rest.empty();) {
    const ssize_t sent = ::send(socket_.number(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return true;
}

std::optional<std::string> Channel::receive(double limit_seconds) {
  const Stopwatch waited;
  while (received_.find('\n') == std::string::npos) {
    pollfd readable{socket_.number(), POLLIN, 0};
    const double left = std::clamp(limit_seconds - waited.seconds(), 0.0, 1e6);
    const int ready = poll(&readable, 1, limit_seconds < 0 ? -1 : static_cast<int>(left * 1000));
    if (ready == 0) throw TimedOut();
    if (ready < 0) continue;
    std::array<char, 1 << 16> block;
    const ssize_t count = read(socket_.number(), block.data(), block.size());
    if (count <= 0) return std::nullopt;
    received_.append(block.data(), count);
  }
  std::string line = received_.substr(0, received_.find('\n'));
  received_.erase(0, line.size() + 1);
  return line;
}

void Channel::finish_sending() const { shutdown(socket_.number(), SHUT_WR); }

Worker::Worker(std::vector<std::string> command, const std::vector<int>& cpus) {
  start(command, [&](int socket) {
    pin_to_cpus(cpus);
    return dup2(socket, kWorkerChannel) >= 0 && fcntl(kWorkerChannel, F_SETFD, 0) == 0 &&
           dup2(STDERR_FILENO, STDOUT_FILENO) >= 0;
  });
}

Worker::Worker(std::vector<std::string> command, const Path& errors) {
  const FileDescriptor file(open(errors.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  start(command, [&](int socket) {
    return dup2(socket, STDIN_FILENO) >= 0 && dup2(socket, STDOUT_FILENO) >= 0 &&
           dup2(file.number(), STDERR_FILENO) >= 0;
  });
}

void Worker::start(std::vector<std::string>& command, const std::function<bool(int socket)>& connect) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail<std::runtime_error>("cannot start a worker: {}", std::strerror(errno));
  }
  channel_ = Channel(FileDescriptor(ends[0]));
  const FileDescriptor far_end(ends[1]);
  const pid_t parent = getpid();
  process_ = fork();
  if (process_ == 0) {
    [&]() noexcept {
      // The kernel kills the worker however the parent ends, even by SIGKILL.
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      if (getppid() == parent && connect(far_end.number())) execvp(arguments[0], arguments.data());
      _exit(kCouldNotStart);
    }();
  }
  if (process_ < 0) fail<std::runtime_error>("cannot start a worker: {}", std::strerror(errno));
}

Worker::~Worker() { stop(); }

int Worker::stop() {
  if (process_ > 0) kill(process_, SIGKILL);  // one that is already dying keeps its own status
  return wait();
}

int Worker::wait() {
  int status = 0;
  if (const pid_t process = std::exchange(process_, -1); process > 0) {
    while (waitpid(process, &status, 0) < 0 && errno == EINTR) {
    }
  }
  return status;
}

std::string Worker::receive(double limit_seconds) {
  try {
    if (const std::optional<std::string> reply = channel_.receive(limit_seconds)) return *reply;
  } catch (const Channel::TimedOut&) {
    fail<std::runtime_error>("the worker hung: no answer in {:.3g} s (see --timeout)", limit_seconds);
  }
  const int status = stop();
  if (WIFSIGNALED(status)) {
    fail<std::runtime_error>("the worker crashed: signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
  }
  fail<std::runtime_error>("the worker ended early, with status {}", WEXITSTATUS(status));
}

}  // namespace ridge
