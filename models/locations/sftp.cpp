#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "models/locations/ssh_settings.h"
#include "models/locations/transfer.h"

namespace ridge {
namespace {

// One authentication method. libcurl takes a single key, so each method is a connection of its own.
struct Login {
  std::string description;
  long methods;
  Path key;
};

bool has_agent() { return std::getenv("SSH_AUTH_SOCK") != nullptr; }

std::vector<Login> logins_for(const Location& location, const SshSettings& settings) {
  std::vector<Login> logins;
  if (!location.password.empty()) logins.push_back({"the password", CURLSSH_AUTH_PASSWORD | CURLSSH_AUTH_KEYBOARD});
  if (has_agent()) logins.push_back({"the agent", CURLSSH_AUTH_AGENT});
  for (const Path& key : settings.identities) logins.push_back({key.string(), CURLSSH_AUTH_PUBLICKEY, key});
  if (logins.empty()) logins.push_back({"no password, agent or key in ~/.ssh", CURLSSH_AUTH_AGENT});
  return logins;
}

// Before 1.11, libssh2 signs with RSA only by SHA-1, which OpenSSH refuses since 8.8.
bool has_only_old_rsa() {
  const char* library = curl_version_info(CURLVERSION_NOW)->libssh_version;
  const std::string_view name = library != nullptr ? library : "";
  return name.starts_with("libssh2/1.10.") || name.starts_with("libssh2/1.9.");
}

// A file's version is its size and its time.
class SftpServer : public Server {
 public:
  SftpServer(const Location& location, const FetchLimits& limits)
      : settings_(location), logins_(logins_for(location, settings_)), transfer_(limits) {
    std::string lines;
    for (const std::string& key : settings_.host_keys) {
      lines += fmt::format("{} {}\n", known_hosts_name(settings_.server), key);
    }
    write_file(known_hosts_.path(), lines);
    transfer_.set(CURLOPT_SSH_KNOWNHOSTS, known_hosts_.path().c_str());
    transfer_.set(CURLOPT_USERNAME, settings_.server.user.c_str());
    transfer_.set(CURLOPT_PASSWORD, location.password.c_str());
    transfer_.set(CURLOPT_PROXY, "");
    transfer_.set(CURLOPT_PATH_AS_IS, 1L);
    transfer_.set(CURLOPT_DIRLISTONLY, 1L);
  }

  Answer get(const Location& file, std::string& version, Draft& draft) override {
    const std::string url = "sftp://" + settings_.server.authority() + file.url_path();
    const CURLcode found = look_up(file, url);
    if (found == CURLE_REMOTE_FILE_NOT_FOUND) return Answer::kNoSuchFile;
    if (found != CURLE_OK) refuse(found);
    const Index size = transfer_.get<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T);
    const std::optional<Index> changed = transfer_.settled_time();
    const std::string current = changed ? fmt::format("{} bytes at {}", size, *changed) : "";
    if (changed && current == version) return Answer::kUnchanged;

    transfer_.set(CURLOPT_NOBODY, 0L);
    const CURLcode result = transfer_.perform(file, url, &draft);
    if (result != CURLE_OK) {
      // A folder opens as a file does, but then gives no bytes.
      const bool may_be_folder = draft.size() == 0 && result != CURLE_OPERATION_TIMEDOUT;
      if (may_be_folder && transfer_.perform(file, url + "/", nullptr) == CURLE_OK) return Answer::kNoSuchFile;
      if (may_be_folder) transfer_.fail_because("the server cannot read it");
      refuse(result);
    }
    version = current;
    return Answer::kSent;
  }

 private:
  // Asks for the file's size and time, by the first login that works.
  CURLcode look_up(const Location& file, const std::string& url) {
    transfer_.set(CURLOPT_NOBODY, 1L);
    for (;; ++login_) {
      transfer_.set(CURLOPT_SSH_AUTH_TYPES, logins_[login_].methods);
      transfer_.set(CURLOPT_SSH_PRIVATE_KEYFILE, logins_[login_].key.c_str());
      const CURLcode result = transfer_.perform(file, url, nullptr);
      if (result != CURLE_LOGIN_DENIED || login_ + 1 == logins_.size()) return result;
    }
  }

  [[noreturn]] void refuse(CURLcode result) const {
    if (result == CURLE_PEER_FAILED_VERIFICATION) transfer_.fail_because(host_key_advice());
    if (result == CURLE_LOGIN_DENIED) transfer_.fail_because(login_advice());
    const bool knows_only_rsa = !settings_.host_keys.empty() && settings_.host_keys[0].starts_with("ssh-rsa");
    if (result == CURLE_FAILED_INIT && knows_only_rsa && has_only_old_rsa()) {
      transfer_.fail_because(
          fmt::format("only an RSA host key is known, which this libssh2 cannot check; add the others {}", scan()));
    }
    transfer_.fail_with(result);
  }

  std::string scan() const {
    return fmt::format("with \"ssh-keyscan -p {} {} >> '{}'\" and check their fingerprints", settings_.server.port,
                       settings_.server.host, settings_.known_hosts.front().string());
  }

  std::string host_key_advice() const {
    if (settings_.host_keys.empty()) {
      return fmt::format("the host key of {} is unknown; log in once with ssh, or add its keys {}", settings_.known_as,
                         scan());
    }
    return fmt::format(
        "the host key of {0} has changed, so this may be another machine; if you expected that, run "
        "\"ssh-keygen -R '{0}' -f '{1}'\" and log in once with ssh",
        settings_.known_as, settings_.known_hosts.front().string());
  }

  std::string login_advice() const {
    std::vector<std::string> tried(logins_.size());
    std::ranges::transform(logins_, tried.begin(), &Login::description);
    std::string advice =
        fmt::format("the server refused the login of '{}' with {}", settings_.server.user, fmt::join(tried, ", "));
    if (!settings_.identities.empty()) advice += "; a key with a passphrase must be in ssh-agent";
    const bool offered_keys = !settings_.identities.empty() || has_agent();
    if (offered_keys && has_only_old_rsa()) advice += "; this libssh2 needs an ed25519 or ecdsa key, not RSA";
    return advice;
  }

  SshSettings settings_;
  std::vector<Login> logins_;
  std::size_t login_ = 0;
  MemoryFile known_hosts_;  // the lines for this server alone
  Transfer transfer_;
};

}  // namespace

std::unique_ptr<Server> sftp_server(const Location& location, const FetchLimits& limits) {
  return within(location.text(), [&] { return std::make_unique<SftpServer>(location, limits); });
}

}  // namespace ridge
