#pragma once

#include <string>
#include <vector>

// Running a program from the PATH to its end, with no shell. It does not outlive this process.
namespace ridge {

// What it prints goes to standard error. Throws InputError if there is no such program, and std::runtime_error if it
// fails.
void run_program(std::vector<std::string> command);

struct Captured {
  std::string failure;  // such as "failed with status 1"; empty if it ended well
  std::string out;
  std::string err;
};

// It is stopped at the time limit. Throws InputError if there is no such program.
Captured capture_program(std::vector<std::string> command, double limit_seconds);

}  // namespace ridge
