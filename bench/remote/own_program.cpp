#include "bench/remote/own_program.h"

#include <elf.h>

#include <cstring>

#include "support/system/process.h"
#include "support/system/self.h"
#include "support/text.h"

namespace ridge {
namespace {

std::string architecture_of(const Path& program) {
  Elf64_Ehdr header{};
  if (!std::filesystem::is_regular_file(program)) return "";
  const std::string head = read_head(program, sizeof(header));
  std::memcpy(&header, head.data(), head.size());
  if (!head.starts_with(ELFMAG)) return "";
  return header.e_machine == EM_X86_64 ? "x86_64" : (header.e_machine == EM_AARCH64 ? "aarch64" : "");
}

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

// The loader lists them: "NAME => PATH (ADDRESS)" for each, and "PATH (ADDRESS)" for itself.
Bundle::FolderContents libraries_of(const Path& program) {
  constexpr const char* kTrace = "LD_TRACE_LOADED_OBJECTS=1";
  const std::string architecture = architecture_of(program);
  const bool native = emulator().empty() && architecture == architecture_of(own_program());
  const Path sysroot = program.parent_path() / "../sysroot";  // of a cross build
  std::vector<std::string> command = {"env", kTrace, program};
  if (!native) command = {"qemu-" + architecture, "-L", sysroot, "-E", kTrace, program};
  const Captured listed = capture_program(command, 60);
  if (!listed.ending.failure().empty())
    fail("cannot list the libraries of '{}': {}", program.string(), trim(listed.err));
  Bundle::FolderContents libraries;
  for (const std::string_view line : split(listed.out, '\n')) {
    if (line.ends_with("not found")) fail("'{}' lacks a library: {}", program.string(), trim(line));
    const std::size_t start = line.find('/');
    if (start == std::string_view::npos) continue;
    const Path file = line.substr(start, line.rfind(" (") - start);
    const Path unpacked = sysroot / file.relative_path();
    libraries[file.filename()] = !native && std::filesystem::exists(unpacked) ? unpacked : file;
  }
  return libraries;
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
