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

// Writes them all, or leaves them all as they were: none takes its place until each is whole on the disk. They then do
// so in this order, and one that replaces a file keeps its mode.
void write_files(const std::vector<FileContents>& files);

// Throws now the error that write_files would throw after long work.
void check_all_writable(const std::vector<Path>& paths);

// The file that a rename may replace: what `path` leads to. Devices, pipes and memory files have none.
std::optional<Path> replaceable_file(const Path& path);

}  // namespace ridge
