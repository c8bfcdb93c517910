#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "support/io/files.h"

namespace ridge {

// The finished rows of a sweep, for --resume. They are saved in FILE.partial, itself a valid report, until FILE is
// written. It is thread-safe. `machine` is a target's name, or empty for the local machine.
class Checkpoint {
 public:
  // `file` may be empty. To resume is to start with the timed rows of FILE.partial, or else of FILE. Otherwise an
  // earlier FILE.partial is moved aside before it would be replaced. Throws InputError.
  Checkpoint(const Path& file, const std::vector<std::string>& machines, bool resume, std::string command_line);
  ~Checkpoint();

  std::set<std::string> timed_rows(const std::string& machine) const;
  Index count_timed_rows(const std::string& machine) const;
  bool has_new_rows() const;
  // Takes a report of any number of rows. Throws InputError if the earlier ones are of another CPU, build or model.
  void add(const std::string& machine, std::string_view report);
  void mark_incomplete(const std::string& machine, const std::string& cause);

  std::string text() const;
  // Writes FILE.
  void close(std::string_view report) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ridge
