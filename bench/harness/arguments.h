#pragma once

#include <string>
#include <vector>

namespace ridge {

// The command line of a benchmark program, divided between Ridge and Google Benchmark.
struct Arguments {
  Arguments() = default;
  // It calls start_program.
  Arguments(int argc, char** argv);

  // As Google Benchmark finds it: the last on the command line, or else in the environment.
  std::string flag(const std::string& name) const;
  // Whether Google Benchmark will list the rows and run none.
  bool only_lists() const;
  // All but the program's name and these options, each of which has a value.
  std::vector<std::string> without(const std::vector<std::string>& options) const;
  std::string text() const;

  std::vector<std::string> whole;  // without passwords
  std::vector<std::string> own;
  std::vector<std::string> flags;  // after the program's name
};

}  // namespace ridge
