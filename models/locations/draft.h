#pragma once

#include <string_view>

#include "support/io/files.h"

namespace ridge {

// A file that has no name until it is published, so that nothing is left of it however the process ends.
class Draft {
 public:
  // It takes its space in `folder`, which is made when the first bytes come.
  explicit Draft(Path folder) : folder_(std::move(folder)) {}

  void append(std::string_view bytes);
  Index size() const { return size_; }
  // Where it can be read meanwhile.
  Path path();
  // Replaces `target` in one step. Only one process at a time may publish to a folder.
  void publish(const Path& target);

 private:
  int descriptor();

  Path folder_;
  FileDescriptor file_;
  Index size_ = 0;
};

}  // namespace ridge
