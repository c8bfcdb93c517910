#pragma once

#include <string>
#include <vector>

#include "models/locations/location.h"
#include "support/io/files.h"

namespace ridge {

// How OpenSSH would reach a location, by the configuration in $HOME/.ssh. Its own programs are asked, since libcurl
// reads no configuration, and takes a hashed or wildcard line of known_hosts for the wrong host.
struct SshSettings {
  explicit SshSettings(const Location& location);

  Location server;                     // the real user, host and port
  std::vector<Path> identities;        // the private keys that exist
  std::string known_as;                // the server's name in known_hosts
  std::vector<Path> known_hosts;       // the user's own first
  std::vector<std::string> host_keys;  // "TYPE KEY", the most usable first
};

// "host", or "[host]:port", as known_hosts has it.
std::string known_hosts_name(const Location& server);

}  // namespace ridge
