#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "support/clock.h"

// Messages and progress go to standard error, which leaves standard output to results.
namespace ridge {

inline constexpr std::size_t kWidestLine = 120;

// The columns that results may take: those of the terminal, and never more than kWidestLine.
std::size_t output_width();

// Prints "LEVEL: MESSAGE" on one line.
void tell(std::string_view level, std::string_view message);
// These two wrap a long message at kWidestLine.
void warn(std::string_view message);
void note(std::string_view message);

// Says what is going on. On a terminal, it replaces the last such message, and has any `results` so far above it.
// Elsewhere, the latest message is printed every ten seconds, so that quick work prints nothing.
void show_progress(std::string_view message, std::string_view results = "");
// The same, but where there is no terminal it is printed at once.
void show_news(std::string_view message, std::string_view results = "");
void clear_progress();
// For a process whose parent shows the progress.
void silence_progress();

// A part of some larger work. When it ends, the progress is again that of the larger work, if there is any.
class Subtask {
 public:
  explicit Subtask(std::string_view message);
  Subtask(const Subtask&) = delete;
  Subtask& operator=(const Subtask&) = delete;
  ~Subtask();

  void show(std::string_view message) const { show_progress(message, outer_results_); }

 private:
  std::string outer_message_;
  std::string outer_results_;
};

// Estimates the time left from the steps that have been done since its construction.
class Pace {
 public:
  explicit Pace(long steps) : steps_(steps) {}

  // As "3 of 10, about 25 s left", for the step after those that are done.
  std::string text(long done) const;

 private:
  long steps_;
  Stopwatch stopwatch_;
};

}  // namespace ridge
