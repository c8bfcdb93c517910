#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "test/helpers/fixtures.h"

namespace ridge {

struct Outcome {
  int status;  // 128 + the signal, if one ended it
  std::string out;
  std::string err;
};

Path program_path(const std::string& name);
// The data folder into which ./run installs frameworks for the tests.
Path installed_engines();

// One of Ridge's programs, by name, or any other by its whole path.
class Process {
 public:
  Process(std::vector<std::string> command, const std::string& cache_folder);

  pid_t id() const { return id_; }
  Outcome wait() const;

 private:
  MemoryFile out_;
  MemoryFile err_;
  pid_t id_ = -1;
};

// A test that runs programs, with a folder, a cache and a data folder of its own.
class ProgramTest : public testing::Test {
 protected:
  Outcome run(const std::vector<std::string>& command) const { return Process(command, folder_.path("cache")).wait(); }
  // Expects status 2, no results, and one line that holds `cause`.
  void expect_refusal(const std::vector<std::string>& command, const std::string& cause) const;
  // Peaks are not measured unless a test asks: where the caches are large, that takes seconds in each process.
  void measure_peaks() { no_peaks_.reset(); }

  TemporaryFolder folder_;

 private:
  ScopedVariable data_folder_{"RIDGE_DATA_DIR", folder_.path("data")};
  std::optional<ScopedVariable> no_peaks_{std::in_place, "RIDGE_CEILINGS", "off"};
};

}  // namespace ridge
