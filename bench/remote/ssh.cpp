#include "bench/remote/ssh.h"

#include <regex>

#include "models/locations/location.h"
#include "support/cli/command.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

// The login shell may be any, so it only starts sh. Without ServerAliveInterval, a pulled cable goes unnoticed.
std::vector<std::string> ssh_command(const Target& target, const std::string& script) {
  constexpr std::string_view kEnter =
      R"(d=${RIDGE_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/ridge}/parcels; mkdir -p "$d" && cd "$d" || exit; )";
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
  std::smatch parts;
  if (text.size() > kLongest || !std::regex_match(text, parts, pattern)) {
    fail("--target: '{}' is not ssh://[user@]host[:port]", without_secrets(text));
  }
  user = parts[1];
  host = parts[2].matched ? parts[2] : parts[3];
  port = parts[4];
  if (!port.empty()) parse_count("--target's port", port, UINT16_MAX);
  name = safe_name(port.empty() ? host : host + "_" + port, "-.");
}

RemoteShell::RemoteShell(const Target& target, const std::string& script)
    : ssh_(ssh_command(target, script), errors_.path()) {}

std::vector<std::string> RemoteShell::take_errors() {
  const std::string text = read_file(errors_.path());
  std::vector<std::string> lines;
  for (std::size_t end = 0; (end = text.find('\n', errors_taken_)) != std::string::npos; errors_taken_ = end + 1) {
    lines.emplace_back(trim(std::string_view(text).substr(errors_taken_, end - errors_taken_)));
  }
  return lines;
}

int RemoteShell::wait() {
  const ProcessEnding ending = ssh_.wait();
  return ending.signal == 0 ? ending.status : kSshFailed;
}

std::string RemoteShell::last_error() const {
  const std::string text = read_file(errors_.path());
  return std::string(trim(split(trim(text), '\n').back()));
}

}  // namespace ridge
