#include "support/cli/console.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <mutex>
#include <optional>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "support/cli/secrets.h"
#include "support/cli/table.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr double kLongestSilence = 10;
constexpr double kShortestShowing = 0.05;  // of a message on a terminal

// Empty if it is no terminal. A serial line may not know its size.
std::optional<winsize> terminal_size(int descriptor) {
  constexpr winsize kUsual = {.ws_row = 24, .ws_col = 80};
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0) return std::nullopt;
  return size.ws_col > 1 && size.ws_row > 1 ? size : kUsual;
}

std::size_t width_of(int descriptor) {
  const std::optional<winsize> terminal = terminal_size(descriptor);
  return terminal ? std::min<std::size_t>(terminal->ws_col, kWidestLine) : kWidestLine;
}

std::string fit_to_show(std::string_view message) { return printable(with_secrets_hidden(std::string(message))); }

std::string rough_time(double seconds) {
  return seconds < 100 ? fmt::format("{:.0f} s", std::ceil(seconds)) : fmt::format("{:.0f} min", seconds / 60);
}

// Standard error. A thread of its own repeats the progress, since one step of the work may take minutes.
class Console {
 public:
  static Console& instance() {
    static auto& console = *new Console;  // that thread outlives main
    return console;
  }

  void print(const std::string& text) {
    const std::lock_guard lock(mutex_);
    erase();
    std::fflush(stdout);
    std::fputs(text.c_str(), stderr);
  }

  void show(std::string message, std::string_view results, bool at_once) {
    const std::lock_guard lock(mutex_);
    if (is_silenced_) return;
    if (!std::exchange(is_watched_, true)) std::thread(&Console::watch, this).detach();
    if (message != message_) step_ = Stopwatch();
    message_ = std::move(message);
    results_ = results;
    std::fflush(stdout);
    const bool is_due = lines_shown_ == 0 || silence_.seconds() >= kShortestShowing;
    if (at_once || (is_due && terminal_size(STDERR_FILENO))) draw();
  }

  void clear(const std::string& next_message = "", const std::string& next_results = "") {
    const std::lock_guard lock(mutex_);
    erase();
    message_ = next_message;
    results_ = next_results;
  }

  void silence() {
    const std::lock_guard lock(mutex_);
    is_silenced_ = true;
  }

  std::pair<std::string, std::string> message_and_results() {
    const std::lock_guard lock(mutex_);
    return {message_, results_};
  }

 private:
  void watch() {
    for (;;) {
      std::this_thread::sleep_for(std::chrono::seconds(1));
      const std::lock_guard lock(mutex_);
      const bool is_stale = (lines_shown_ == 0 || message_ != shown_) && terminal_size(STDERR_FILENO);
      if (!message_.empty() && (is_stale || silence_.seconds() >= kLongestSilence)) draw();
    }
  }

  void erase() {
    if (lines_shown_ == 0) return;
    std::fputs(lines_shown_ == 1 ? "\r\033[K" : fmt::format("\r\033[{}A\033[J", lines_shown_ - 1).c_str(), stderr);
    lines_shown_ = 0;
  }

  void draw() {
    silence_ = Stopwatch();
    shown_ = message_;
    const std::string line =
        message_ + (step_.seconds() < kLongestSilence ? "" : fmt::format(" ({} so far)", rough_time(step_.seconds())));
    const std::optional<winsize> terminal = terminal_size(STDERR_FILENO);
    if (!terminal) {
      std::fputs(wrapped("progress: " + line, kWidestLine).c_str(), stderr);
      return;
    }
    // The cursor can go back only over lines that have neither wrapped nor scrolled away.
    std::vector<std::string_view> lines = split(results_, '\n');
    lines.resize(std::min<std::size_t>(lines.size(), terminal->ws_row - 1));
    lines.back() = line;
    std::string text;
    for (const std::string_view one : lines) text += fmt::format("{:.{}}\n", one, terminal->ws_col - 1);
    text.pop_back();
    erase();
    std::fputs(text.c_str(), stderr);
    lines_shown_ = lines.size();
  }

  std::mutex mutex_;
  std::string message_;
  std::string shown_;
  std::string results_;
  std::size_t lines_shown_ = 0;
  Stopwatch step_;
  Stopwatch silence_;
  bool is_watched_ = false;
  bool is_silenced_ = false;
};

}  // namespace

std::size_t output_width() { return width_of(STDOUT_FILENO); }

void tell(std::string_view level, std::string_view message) {
  Console::instance().print(fmt::format("{}: {}\n", level, fit_to_show(message)));
}

void warn(std::string_view message) {
  Console::instance().print(wrapped("warning: " + fit_to_show(message), width_of(STDERR_FILENO)));
}

void note(std::string_view message) {
  Console::instance().print(wrapped("note: " + fit_to_show(message), width_of(STDERR_FILENO)));
}

void show_progress(std::string_view message, std::string_view results) {
  Console::instance().show(fit_to_show(message), results, false);
}

void show_news(std::string_view message, std::string_view results) {
  Console::instance().show(fit_to_show(message), results, true);
}

void clear_progress() { Console::instance().clear(); }

void silence_progress() { Console::instance().silence(); }

Subtask::Subtask(std::string_view message) {
  std::tie(outer_message_, outer_results_) = Console::instance().message_and_results();
  show(message);
}

// The larger work may go on to print, so its message comes back only once that is due again.
Subtask::~Subtask() { Console::instance().clear(outer_message_, outer_results_); }

std::string Pace::text(long done) const {
  std::string place = fmt::format("{} of {}", std::min(done + 1, steps_), steps_);
  if (done <= 0 || done >= steps_) return place;
  const double left = stopwatch_.seconds() * static_cast<double>(steps_ - done) / static_cast<double>(done);
  return fmt::format("{}, about {} left", place, rough_time(left));
}

}  // namespace ridge
