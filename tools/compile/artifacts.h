#pragma once

#include <string>
#include <vector>

#include "support/io/files.h"

namespace ridge::compile {

inline constexpr int kListingVersion = 1;

// One file of a compiled model.
struct Artifact {
  std::string name;  // a relative path
  std::string bytes;
  bool binary = false;
};

using Artifacts = std::vector<Artifact>;

// Writes to a folder, or to a tar file if the name ends in .tar, with a hidden listing of the files' hashes. Files that
// match an earlier listing are replaced or removed. If any other file is in the way, this throws InputError and writes
// nothing.
void write_artifacts(const Artifacts& artifacts, const Path& destination);

// Each under "=== NAME ===", on standard output.
void print_artifacts(const Artifacts& artifacts);

}  // namespace ridge::compile
