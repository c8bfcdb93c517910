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

// To a folder, or to a tar file if the name ends so, with a hidden listing of their hashes. What an earlier listing
// vouches for is replaced or removed. If anything else is in the way, this throws InputError and writes nothing.
void write_artifacts(const Artifacts& artifacts, const Path& destination);

// Each under "=== NAME ===", on standard output.
void print_artifacts(const Artifacts& artifacts);

}  // namespace ridge::compile
