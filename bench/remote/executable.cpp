#include "bench/remote/executable.h"

#include <elf.h>

#include <cstring>

#include "support/system/process.h"
#include "support/system/self.h"
#include "support/text.h"

namespace ridge {

std::string architecture_of(const Path& program) {
  Elf64_Ehdr header{};
  if (!std::filesystem::is_regular_file(program)) return "";
  const std::string head = read_head(program, sizeof(header));
  std::memcpy(&header, head.data(), head.size());
  if (!head.starts_with(ELFMAG)) return "";
  return header.e_machine == EM_X86_64 ? "x86_64" : (header.e_machine == EM_AARCH64 ? "aarch64" : "");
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

}  // namespace ridge
