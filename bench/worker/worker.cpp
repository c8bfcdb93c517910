#include "bench/worker/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "support/clock.h"
#include "support/error.h"
#include "support/system/self.h"

namespace ridge {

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

Worker::Worker(std::vector<std::string> command, const std::vector<int>& cpus, const MemoryFile* printed) {
  const FileDescriptor file(printed != nullptr ? open(printed->path().c_str(), O_WRONLY | O_APPEND | O_CLOEXEC) : -1);
  const int output = file.number() >= 0 ? file.number() : STDERR_FILENO;
  const FileDescriptor socket = open_channel();
  process_.emplace(
      std::move(command),
      ProcessOptions{{{STDOUT_FILENO, output}, {STDERR_FILENO, output}, {kWorkerChannel, socket.number()}}, cpus});
}

Worker::Worker(std::vector<std::string> command, const Path& errors) {
  const FileDescriptor file(open(errors.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  const FileDescriptor socket = open_channel();
  process_.emplace(std::move(command), ProcessOptions{{{STDIN_FILENO, socket.number()},
                                                       {STDOUT_FILENO, socket.number()},
                                                       {STDERR_FILENO, file.number()}}});
}

FileDescriptor Worker::open_channel() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail<std::runtime_error>("cannot start a worker: {}", std::strerror(errno));
  }
  channel_ = Channel(FileDescriptor(ends[0]));
  return FileDescriptor(ends[1]);
}

std::string Worker::receive(double limit_seconds) {
  try {
    if (const std::optional<std::string> reply = channel_.receive(limit_seconds)) return *reply;
  } catch (const Channel::TimedOut&) {
    fail<std::runtime_error>("the worker hung: no answer in {:.3g} s (see --timeout)", limit_seconds);
  }
  const ProcessEnding ending = process_->stop();
  if (ending.signal != 0) {
    fail<std::runtime_error>("the worker crashed: signal {} ({})", ending.signal, strsignal(ending.signal));
  }
  fail<std::runtime_error>("the worker ended early, with status {}", ending.status);
}

}  // namespace ridge
