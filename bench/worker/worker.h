#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "support/io/files.h"
#include "support/system/process.h"

namespace ridge {

// The file descriptor of a worker's socket. Standard output is not used, since libraries print to it.
inline constexpr int kWorkerChannel = 3;

// The only argument of a program that was started as a worker.
inline constexpr const char* kProviderWorkerFlag = "--ridge-worker";

// The command that starts this same program as a worker, so that it has any providers that the program added.
std::vector<std::string> provider_worker_command();

// Lines of text over a socket.
class Channel {
 public:
  explicit Channel(FileDescriptor socket = FileDescriptor()) : socket_(std::move(socket)) {}

  // False if the other end has gone.
  bool send(const std::string& line) const;

  // The other end then reads the end of its input.
  void finish_sending() const;

  struct TimedOut {};
  // Empty if the other end has gone. Throws TimedOut; a negative limit means none.
  std::optional<std::string> receive(double limit_seconds = -1);

 private:
  FileDescriptor socket_;
  std::string received_;
};

// A child process that answers each line with a line. It never outlives this object, or this process.
class Worker {
 public:
  // Confines it to `cpus` before it starts, so that its libraries size their pools to them.
  // What it prints is added to `printed`, or else goes to standard error.
  Worker(std::vector<std::string> command, const std::vector<int>& cpus, const MemoryFile* printed = nullptr);
  // A program from the PATH that talks on its standard input and output. Its standard error goes to `errors`.
  Worker(std::vector<std::string> command, const Path& errors);

  pid_t process() const { return process_->id(); }

  // If the worker has gone, `receive` says why.
  void send(const std::string& request) const { channel_.send(request); }
  // Throws std::runtime_error, with the cause, if the worker dies or does not answer in time. A negative limit is none.
  std::string receive(double limit_seconds);

  // For a caller that handles timeouts and exits itself.
  Channel& channel() { return channel_; }
  ProcessEnding wait() { return process_->wait(); }

 private:
  // Returns the child's end of the socket.
  FileDescriptor open_channel();

  Channel channel_;
  std::optional<ChildProcess> process_;
};

}  // namespace ridge
