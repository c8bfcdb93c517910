#pragma once

#include <span>

#include "tools/compile/artifacts.h"

namespace ridge::compile {

inline constexpr std::uint64_t kWeightsVersion = 1;

// weights.bin, which shipped/files.h reads: a header of 64 bytes, then blocks that start on multiples of 64.
class WeightsFile {
 public:
  WeightsFile();

  Index size() const { return std::ssize(bytes_); }
  // Returns the block's offset in the file.
  Index add(std::span<const std::byte> block);

  struct Finished {
    Artifact artifact;
    std::string arguments;  // the size and the tag, as read_weights takes them
  };
  Finished finish() &&;

 private:
  std::string bytes_;
};

}  // namespace ridge::compile
