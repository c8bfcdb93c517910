#include "test/helpers/fixtures.h"

#include <cstdlib>

#include "kernels/core/provider.h"
#include "kernels/providers/registry.h"
#include "support/error.h"

namespace ridge {

Path repository_root() { return RIDGE_REPOSITORY_ROOT; }

Path corpus() {
  if (const char* chosen = std::getenv("RIDGE_CORPUS")) return chosen;
  const Path shared = repository_root() / "../shared/corpus";
  const Path fetched = repository_root() / "build-corpus";
  // scripts/fetch_corpus.py writes this file last, so that an interrupted fetch fails no test.
  return !std::filesystem::is_directory(shared) && std::filesystem::exists(fetched / "complete.txt") ? fetched : shared;
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "ridge test XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make a temporary folder");
  root_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string TemporaryFolder::write(const std::string& name, std::string_view bytes) const {
  std::filesystem::create_directories((root_ / name).parent_path());
  write_file(path(name), bytes);
  return path(name);
}

std::string input_error(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(no error)";
}

std::vector<std::string> available_providers() {
  std::vector<std::string> names;
  for (const Provider& provider : providers()) {
    if (provider.available()) names.push_back(provider.name);
  }
  return names;
}

}  // namespace ridge
