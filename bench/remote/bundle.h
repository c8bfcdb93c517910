#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "models/locations/fetch.h"

namespace ridge {

// The files to send to a remote target, grouped in folders. Each folder is named by the hash of its contents, so the
// target caches it and it is sent only once.
class Bundle {
 public:
  using FolderContents = std::map<std::string, Path>;  // local files, by their names in the folder

  // These return a path on the target, relative to its cache of folders.
  std::string add_folder(const FolderContents& contents);
  std::string add_file(const Path& file);
  // Adds every file that loading the model reads. A zoo name stays as it is.
  LocalModel add_model(const LocalModel& model, ModelOptions options);
  // The same, where those files are known.
  LocalModel add_model_files(const LocalModel& model, const std::set<Path>& own_files);

  const std::map<std::string, FolderContents>& folders() const { return folders_; }

 private:
  std::map<std::string, FolderContents> folders_;
};

}  // namespace ridge
