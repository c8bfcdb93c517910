#include "bench/remote/own_program.h"

#include "bench/remote/executable.h"
#include "support/error.h"
#include "support/system/self.h"

namespace ridge {
namespace {

Path find_build(const std::string& architecture, const std::vector<std::string>& builds) {
  const Path own = own_program();
  std::vector<Path> candidates;
  for (const Path build : builds) {
    if (!std::filesystem::is_directory(build)) fail("--target-build: '{}' is not a folder", build.string());
    candidates.insert(candidates.end(), {build / own.filename(), build / "bin" / own.filename()});
  }
  candidates.push_back(own);
  candidates.push_back(own.parent_path() / "../.." / ("build-" + architecture) / "bin" / own.filename());
  for (const Path& candidate : candidates) {
    if (architecture_of(candidate) == architecture) return candidate;
  }
  fail("its architecture is {}, and this build's is {}; {}", architecture, architecture_of(own),
       architecture == "aarch64" ? "make one with './run build-aarch64', or name one with --target-build"
                                 : "Ridge runs on x86_64 and aarch64, and --target-build names another build");
}

}  // namespace

std::vector<std::string> add_own_program(Bundle& bundle, const std::string& architecture,
                                         const std::vector<std::string>& builds) {
  const Path program = find_build(architecture, builds);
  const Bundle::FolderContents libraries = libraries_of(program);
  const Path folder = bundle.add_folder(libraries);
  const auto loader = libraries.lower_bound("ld-linux");
  if (loader == libraries.end() || !loader->first.starts_with("ld-linux")) return {bundle.add_file(program)};
  return {folder / loader->first, "--library-path", folder, bundle.add_file(program)};
}

}  // namespace ridge
