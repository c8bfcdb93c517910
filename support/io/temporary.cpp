#include "support/io/temporary.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <map>
#include <mutex>

namespace ridge {
namespace {

constexpr int kEnding = -1;

// The handler takes no lock: it reads the paths only once it has turned `holds` from 0 to kEnding, and they change only
// under a hold.
std::atomic<int> holds = 0;
std::atomic<int> waiting_signal = 0;
std::mutex changing;

// Each path with its owning process, since a forked child has a copy until it calls exec. This outlives static objects.
std::map<const char*, pid_t>& live_paths() {
  static auto* const paths = new std::map<const char*, pid_t>;
  return *paths;
}

// As remove_all, with only the calls that a signal handler may make.
void remove_tree(int parent, const char* name) {
  if (unlinkat(parent, name, 0) == 0) return;
  const FileDescriptor folder(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  alignas(dirent64) std::array<char, 2048> entries;
  for (ssize_t size = 0; (size = getdents64(folder.number(), entries.data(), entries.size())) > 0;) {
    for (ssize_t offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + offset);
      const std::string_view child = entry->d_name;
      if (child != "." && child != "..") remove_tree(folder.number(), entry->d_name);
      offset += entry->d_reclen;
    }
  }
  unlinkat(parent, name, AT_REMOVEDIR);
}

void end_by(int signal) {
  waiting_signal = signal;
  if (int none = 0; !holds.compare_exchange_strong(none, kEnding)) return;
  for (const auto& [path, owner] : live_paths()) {
    if (owner == getpid()) remove_tree(AT_FDCWD, path);
  }
  std::signal(signal, SIG_DFL);
  raise(signal);
}

// Leaves alone a signal that is ignored, or that a program linked with Ridge's library already handles.
void handle_if_fatal(int signal, void (*handler)(int)) {
  struct sigaction action {};
  if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

void watch_signals() {
  live_paths();
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGALRM, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU}) {
    handle_if_fatal(signal, end_by);
  }
  handle_if_fatal(SIGXFSZ, [](int /*signal*/) {});  // the write then fails, as on a full disk
}

}  // namespace

Uninterrupted::Uninterrupted() {
  static std::once_flag watching;
  std::call_once(watching, watch_signals);
  // Once another thread is ending the process, this one goes no further.
  for (int count = holds; count == kEnding || !holds.compare_exchange_weak(count, count + 1); count = holds) {
  }
}

Uninterrupted::~Uninterrupted() {
  if (--holds == 0 && waiting_signal != 0) end_by(waiting_signal);
}

TemporaryPath::TemporaryPath(const Path& path) : path_(std::filesystem::absolute(path)) {
  const Uninterrupted hold;
  const std::lock_guard lock(changing);
  live_paths()[path_.c_str()] = getpid();
}

TemporaryPath::~TemporaryPath() {
  remove_tree(AT_FDCWD, path_.c_str());
  const Uninterrupted hold;
  const std::lock_guard lock(changing);
  live_paths().erase(path_.c_str());
}

}  // namespace ridge
