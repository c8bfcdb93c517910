#include "support/system/self.h"

#include <cerrno>

#include "support/text.h"

namespace ridge {
namespace {

// QEMU makes /proc/self describe the emulated program, but leaves /proc/thread-self to the kernel.
Path real_program() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/thread-self/exe", ignored);
}

// Before glibc 2.34, ld-linux is a link to a file such as ld-2.31.so.
bool is_loader(const Path& program) {
  const std::string name = program.filename();
  return name.starts_with("ld-linux") || (name.starts_with("ld-2.") && name.ends_with(".so"));
}

// The launcher and its options. None is needed where the kernel finds the emulator by itself.
std::vector<std::string> launcher() {
  const Path real = real_program();
  const bool registered = real.string().find("binfmt") != std::string::npos || !std::filesystem::exists(real);
  if (!is_loader(real) && (emulator().empty() || registered)) return {};
  const std::string line = read_file("/proc/thread-self/cmdline");
  const std::vector<std::string_view> given = split(line, '\0');
  if (given[0].find("binfmt") != std::string_view::npos) return {};
  std::vector<std::string> words = {real};
  words.insert(words.end(), given.begin() + 1, std::find(given.begin() + 1, given.end(), program_invocation_name));
  return words;
}

}  // namespace

Path own_program() {
  const Path program = std::filesystem::read_symlink("/proc/self/exe");
  return is_loader(program) ? std::filesystem::absolute(program_invocation_name) : program;
}

std::vector<std::string> own_command() {
  std::vector<std::string> words = launcher();
  words.push_back(own_program());
  return words;
}

std::string emulator() {
  const std::string name = real_program().filename();
  return name.starts_with("qemu-") ? name : "";
}

}  // namespace ridge
