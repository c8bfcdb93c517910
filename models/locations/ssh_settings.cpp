#include "models/locations/ssh_settings.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "support/error.h"
#include "support/system/process.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr int kUsualPort = 22;

// The standard output of one of OpenSSH's programs.
std::string output_of(const std::vector<std::string>& command) {
  const Captured captured = within("install openssh-client", [&] { return capture_program(command); });
  // ssh-keygen ends with 1 where it finds nothing.
  if (captured.ending.signal != 0 || captured.ending.status > 1) {
    fail("{} failed: {}", command[0], trim(split(captured.err, '\n').front()));
  }
  return captured.out;
}

// OpenSSH takes the home folder from the account, whatever HOME says.
std::string account_home() {
  const passwd* account = getpwuid(getuid());
  return account != nullptr ? account->pw_dir : "";
}

std::string home() {
  const char* chosen = std::getenv("HOME");
  return chosen != nullptr && *chosen != '\0' ? chosen : account_home();
}

bool is_file(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

using Configuration = std::map<std::string, std::vector<std::string>>;

Configuration read_configuration(const Location& location) {
  std::vector<std::string> command = {"ssh", "-G"};
  if (home() != account_home()) {
    const std::string file = home() + "/.ssh/config";
    command.insert(command.end(), {"-F", is_file(file) ? file : "none"});
  }
  if (!location.user.empty()) command.insert(command.end(), {"-l", location.user});
  if (location.port != 0) command.insert(command.end(), {"-p", std::to_string(location.port)});
  command.insert(command.end(), {"--", location.host});
  const std::string output = output_of(command);
  Configuration configuration;
  for (const std::string_view line : split(output, '\n')) {
    const std::size_t space = line.find(' ');
    configuration[std::string(line.substr(0, space))].emplace_back(line.substr(space + 1));
  }
  return configuration;
}

Path expand_path(std::string path, const Location& server) {
  const std::vector<std::pair<std::string, std::string>> prefixes = {
      {account_home() + "/.ssh/", "/.ssh/"}, {"~/", "/"}, {"%d/", "/"}};
  const std::vector<std::pair<std::string, std::string>> tokens = {{"%h", server.host}, {"%r", server.user}};
  for (const auto& [token, value] : tokens) {
    if (const std::size_t at = path.find(token); at != std::string::npos) path.replace(at, token.size(), value);
  }
  for (const auto& [prefix, rest] : prefixes) {
    if (path.starts_with(prefix)) return home() + rest + path.substr(prefix.size());
  }
  return path;
}

// ssh prints a list of files without quotes, so a word that starts no path belongs to the one before.
std::vector<std::string> split_paths(std::string_view list) {
  std::vector<std::string> paths;
  for (const std::string_view word : split(list, ' ')) {
    if (paths.empty() || word.starts_with('/') || word.starts_with("~/")) {
      paths.emplace_back(word);
    } else {
      paths.back() += fmt::format(" {}", word);
    }
  }
  return paths;
}

std::vector<std::string> find_host_keys(const std::string& name, const std::vector<Path>& files) {
  std::string lines;
  for (const Path& file : files) {
    if (is_file(file)) lines += output_of({"ssh-keygen", "-F", name, "-f", file});
  }
  std::vector<std::string> keys;
  std::vector<std::string> revoked;
  for (const std::string_view line : split(lines, '\n')) {
    const std::vector<std::string_view> fields = words(line);
    if (fields.size() >= 4 && fields[0] == "@revoked") revoked.push_back(fmt::format("{} {}", fields[2], fields[3]));
    if (fields.size() < 3 || fields[0].starts_with('#') || fields[0].starts_with('@')) continue;
    keys.push_back(fmt::format("{} {}", fields[1], fields[2]));
  }
  std::erase_if(keys, [&](const std::string& key) { return std::ranges::count(revoked, key) > 0; });
  // libcurl asks the server for the type of the first key.
  std::ranges::stable_sort(keys, {}, [](const std::string& key) {
    return key.starts_with("ssh-ed25519") ? 0 : (key.starts_with("ecdsa") ? 1 : 2);
  });
  return keys;
}

}  // namespace

SshSettings::SshSettings(const Location& location) {
  Configuration configuration = read_configuration(location);
  const auto value = [&](const char* key) { return configuration[key].empty() ? "" : configuration[key].front(); };
  if (!value("proxyjump").empty() || !value("proxycommand").empty()) {
    fail("the SSH configuration has a ProxyJump or ProxyCommand, which Ridge lacks; forward a port with 'ssh -L'");
  }
  server = {.user = value("user"), .host = value("hostname"), .port = parse_number<int>(value("port")).value_or(0)};
  for (const std::string& name : configuration["identityfile"]) {
    if (const Path path = expand_path(name, server); is_file(path)) identities.push_back(path);
  }
  for (const std::string& name : split_paths(value("userknownhostsfile") + " " + value("globalknownhostsfile"))) {
    known_hosts.push_back(expand_path(name, server));
  }
  known_as = value("hostkeyalias").empty() ? known_hosts_name(server) : value("hostkeyalias");
  host_keys = find_host_keys(known_as, known_hosts);
}

std::string known_hosts_name(const Location& server) {
  return server.port == kUsualPort ? server.host : fmt::format("[{}]:{}", server.host, server.port);
}

}  // namespace ridge
