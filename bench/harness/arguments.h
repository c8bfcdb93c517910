#pragma once

#include <string>
#include <vector>

namespace ridge {

// The command line of a benchmark program, divided between Ridge and Google Benchmark.
struct Arguments {
  Arguments() = default;
  // It calls start_program.
  Arguments(int argc, char** argv);

  // A flag's value as Google Benchmark finds it: the last on the command line, or else from the environment.
  std::string flag(const std::string& name) const;
  // Whether Google Benchmark will list the rows and run none.
  bool only_lists() const;
  // The arguments without the program's name and without these options, each of which takes a value.
  std::vector<std::string> without(const std::vector<std::string>& options) const;
  std::string text() const;

  std::vector<std::string> whole;  // the full command line, without passwords
  std::vector<std::string> own;    // Ridge's options
  std::vector<std::string> flags;  // the program's name, then Google Benchmark's flags
};

}  // namespace ridge
