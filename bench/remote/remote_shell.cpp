#include "bench/remote/remote_shell.h"

#include <regex>

#include "bench/remote/adb.h"
#include "models/locations/location.h"
#include "support/cli/command.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr std::string_view kEnter =
    R"(d=${RIDGE_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/ridge}/parcels; mkdir -p "$d" && cd "$d" || exit; )";

// Android's shell has no home, and may run programs only from this folder. -T keeps standard error apart, and passes
// on the input, its end and the exit status. Some Linux boards also answer to adb, and have no getprop.
std::vector<std::string> adb_command(const Target& target, const std::string& script) {
  constexpr std::string_view kSetUp =
      R"sh(export TMPDIR=/data/local/tmp; export RIDGE_CACHE_DIR=$TMPDIR/ridge RIDGE_DATA_DIR=$TMPDIR/ridge; )sh"
      R"sh(if command -v getprop >/dev/null; then )sh"
      R"sh(c=$(getprop ro.soc.model); export RIDGE_CHIP="${c:-$(getprop ro.board.platform)}"; )sh"
      R"sh(export RIDGE_PHONE="$(getprop ro.product.model), Android $(getprop ro.build.version.release)"; fi; )sh";
  return {"adb", "-s", target.serial, "shell", "-T", fmt::format("{}{}{}", kSetUp, kEnter, script)};
}

// The login shell may be any, so it only starts sh. Without ServerAliveInterval, a pulled cable goes unnoticed.
std::vector<std::string> ssh_command(const Target& target, const std::string& script) {
  std::vector<std::string> command = {"ssh", "-T", "-oServerAliveInterval=15"};
  if (!target.user.empty()) command.insert(command.end(), {"-l", target.user});
  if (!target.port.empty()) command.insert(command.end(), {"-p", target.port});
  command.insert(command.end(), {target.host, "sh -c " + shell_word(std::string(kEnter) + script)});
  return command;
}

}  // namespace

Target::Target(const std::string& text) {
  constexpr std::size_t kLongest = 500;
  static const std::regex pattern(R"(ssh://(?:(\w[\w.@\\-]*)@)?(?:(\w[\w.-]*)|\[([\w:.%]+)\])(?::(\d+))?/?)",
                                  std::regex::icase);
  static const std::regex of_phone(R"(adb://(\w[\w.:-]*)?/?)", std::regex::icase);
  std::smatch parts;
  if (text.size() <= kLongest && std::regex_match(text, parts, of_phone)) {
    serial = parts[1].matched ? parts[1] : within("--target", [] { return usable_phone(""); });
    name = safe_name(serial, "-.");
    return;
  }
  if (text.size() > kLongest || !std::regex_match(text, parts, pattern)) {
    fail("--target: '{}' is not ssh://[user@]host[:port] or adb://[serial]", without_secrets(text));
  }
  user = parts[1];
  host = parts[2].matched ? parts[2] : parts[3];
  port = parts[4];
  if (!port.empty()) parse_count("--target's port", port, UINT16_MAX);
  name = safe_name(port.empty() ? host : host + "_" + port, "-.");
}

RemoteShell::RemoteShell(const Target& target, const std::string& script)
    : serial_(target.serial),
      client_(target.is_phone() ? adb_command(target, script) : ssh_command(target, script), errors_.path()) {}

std::vector<std::string> RemoteShell::take_errors() {
  const std::string text = read_file(errors_.path());
  std::vector<std::string> lines;
  for (std::size_t end = 0; (end = text.find('\n', errors_taken_)) != std::string::npos; errors_taken_ = end + 1) {
    lines.emplace_back(trim(std::string_view(text).substr(errors_taken_, end - errors_taken_)));
  }
  return lines;
}

int RemoteShell::wait() {
  const ProcessEnding ending = client_.wait();
  // If the cable is pulled between two commands, adb ends with 1, as a script may.
  const bool lost_phone = ending.status == 1 && !serial_.empty() && !is_usable_phone(serial_);
  return ending.signal == 0 && !lost_phone ? ending.status : kConnectionFailed;
}

std::string RemoteShell::last_error() const {
  const std::string text = read_file(errors_.path());
  return std::string(trim(split(trim(text), '\n').back()));
}

}  // namespace ridge
