#include "support/cli/console.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "support/cli/secrets.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";
std::atomic<bool> progress_showing = false;

}  // namespace

void tell(std::string_view level, std::string_view message) {
  clear_progress();
  std::fflush(stdout);
  fmt::print(stderr, "{}: {}\n", level, printable(with_secrets_hidden(std::string(message))));
}

void show_progress(std::string_view message) {
  winsize terminal{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) != 0) return;
  const std::size_t width = terminal.ws_col > 1 ? terminal.ws_col - 1 : 79;
  std::fflush(stdout);
  fmt::print(stderr, "{}{}", kEraseLine, printable(message.substr(0, width)));
  progress_showing = true;
}

void clear_progress() {
  if (progress_showing.exchange(false)) fmt::print(stderr, "{}", kEraseLine);
}

}  // namespace ridge
