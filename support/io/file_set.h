#pragma once

#include <string_view>
#include <vector>

#include "support/io/files.h"

// Files that belong together, such as a model and its weights.
namespace ridge {

struct FileContents {
  Path path;
  std::string_view bytes;
};

// Writes them all, or leaves them all as they were: none is renamed into place until every one is fully written. They
// are renamed in this order, and one that replaces a file keeps that file's mode.
void write_files(const std::vector<FileContents>& files);

// Throws the error that write_files would, so that a command can fail before its long work.
void check_all_writable(const std::vector<Path>& paths);

// The file that a rename may replace: what `path` leads to. Devices, pipes and memory files have none.
std::optional<Path> replaceable_file(const Path& path);

}  // namespace ridge
