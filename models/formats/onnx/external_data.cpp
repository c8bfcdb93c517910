#include "models/formats/onnx/external_data.h"

#include <algorithm>

#include "models/formats/common/format.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

Path without_links(const Path& path) {
  std::error_code error;
  Path real = std::filesystem::canonical(path, error);
  if (error) fail("cannot open '{}': {}; put it there, or name it with --weights", path.string(), error.message());
  return real;
}

bool lies_below(const Path& file, const Path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

}  // namespace

void check_location(const std::string& location) {
  const Path path = location;
  if (location.empty() || location.find('\0') != std::string::npos) fail("its external data names no file");
  if (path.is_absolute() || std::count(path.begin(), path.end(), "..") > 0) {
    fail("its external data '{}' is outside the model's folder", location);
  }
}

std::shared_ptr<const InputFile> ExternalData::open(const std::string& location) {
  if (!files_.contains(location)) {
    const Path path = chosen_ ? *chosen_ : find(location);
    check_downloaded(path);
    files_[location] = std::make_shared<const InputFile>(path);
  }
  return files_.at(location);
}

Path ExternalData::find(const std::string& location) const {
  check_location(location);
  const Path folder = std::filesystem::absolute(model_).parent_path();
  const Path real = without_links(folder / location);
  // A download cache makes the model and its data links into one store.
  if (!lies_below(real, without_links(folder)) && !lies_below(real, without_links(model_).parent_path())) {
    fail("its external data '{}' is a link that leads outside the model's folder", location);
  }
  return folder / location;
}

}  // namespace ridge::onnx_format
