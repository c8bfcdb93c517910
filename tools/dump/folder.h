#pragma once

#include "tools/dump/selection.h"

namespace ridge {

// Where one model's dump is written: ROOT/YYYYMMDDhhmmss/device_id/model_name/model_id.
class DumpFolder {
 public:
  // The timestamp is the first second, from now on, that no other dump has. Throws InputError if the folder cannot be
  // made.
  DumpFolder(const Path& root, DumpSelection selection);

  const Path& path() const { return path_; }
  // `outputs` are the graph's. The manifest lists a run only once all its files are there.
  void add_run(Index run, const std::vector<Tensor>& outputs);

 private:
  void name_files();

  DumpSelection selection_;
  Path path_;
  std::string mapping_;  // the lines of mapping.csv
};

}  // namespace ridge
