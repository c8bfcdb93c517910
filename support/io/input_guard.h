#pragma once

#include <functional>
#include <stdexcept>
#include <vector>

#include "support/io/files.h"

// No output replaces a file that the same process reads, under whatever name or link. Every read and write in
// support/io/files.h comes through here, so a command has nothing to remember.
namespace ridge {

// Gets files that exist and are to be replaced together, and throws InputError if one of them must stay.
using ReplacementCheck = std::function<void(const std::vector<Path>& files)>;

// Starts the guard, for the rest of the process. `check` adds what only a higher layer knows.
void guard_inputs(ReplacementCheck check);

// This ends the command with status 2. It is not an InputError, which a sweep would take for the fault of one model.
struct OutputIsInput : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// These throw OutputIsInput if a file turns out to be both, whichever is declared first.
void declare_input(const Path& path);
void declare_outputs(const std::vector<Path>& paths);

// While one exists, the guard ignores what this thread reads and writes, such as a cache or a report that is resumed.
class UpdateInPlace {
 public:
  UpdateInPlace();
  UpdateInPlace(const UpdateInPlace&) = delete;
  UpdateInPlace& operator=(const UpdateInPlace&) = delete;
  ~UpdateInPlace();
};

}  // namespace ridge
