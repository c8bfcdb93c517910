#pragma once

#include <map>
#include <string>
#include <vector>

#include "models/locations/fetch.h"

namespace ridge {

// Files for a target, in parcels. A parcel is a folder there that is named for its contents, and so is sent only once.
class Bundle {
 public:
  using Folder = std::map<std::string, Path>;  // by the name within it

  // These return a path on the target, from the folder that holds the parcels.
  std::string add(const Folder& folder_files);
  std::string add_file(const Path& file);
  // With every file that loading it reads. A zoo name stays as it is.
  LocalModel add_model(const LocalModel& model, ModelOptions options);

  const std::map<std::string, Folder>& folders() const { return folders_; }

 private:
  std::map<std::string, Folder> folders_;
};

}  // namespace ridge
