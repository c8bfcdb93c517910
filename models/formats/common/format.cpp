#include "models/formats/common/format.h"

#include "support/error.h"
#include "support/text.h"

namespace ridge {

std::optional<Path> find_beside(const Path& file, std::string_view name) {
  std::error_code unlisted;
  if (const Path usual = file.parent_path() / name; std::filesystem::exists(usual, unlisted)) return usual;
  for (const auto& entry :
       std::filesystem::directory_iterator(std::filesystem::absolute(file).parent_path(), unlisted)) {
    if (lower_case(entry.path().filename().string()) == lower_case(name)) return entry.path();
  }
  return std::nullopt;
}

void check_downloaded(const Path& file) {
  const std::string text = lower_case(trim(read_head(file, kHeadBytes)));
  if (text.starts_with("version https://git-lfs")) {
    fail("'{}' is a Git LFS pointer, not the file itself; fetch it with 'git lfs pull'", file.string());
  }
  if (text.starts_with("<!doctype html") || text.starts_with("<html")) {
    fail("'{}' is an HTML page, not a model; download the raw file", file.string());
  }
}

std::optional<Path> find_weights(const Path& structure, std::string_view extension, const ModelOptions& options) {
  std::optional<Path> found = options.weights;
  if (!found) found = find_beside(structure, structure.stem().string() + std::string(extension));
  // A structure may itself be named as its weights usually are.
  if (!options.weights && found && found->filename() == structure.filename()) found.reset();
  if (found) check_downloaded(*found);
  return found;
}

}  // namespace ridge
