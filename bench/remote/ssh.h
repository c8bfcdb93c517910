#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/worker/worker.h"

namespace ridge {

// ssh://[user@]host[:port], where the host may be an alias in the user's configuration.
struct Target {
  explicit Target(const std::string& text);

  std::string user;
  std::string host;
  std::string port;
  std::string name;  // in messages and reports
};

// A script for sh, run on a target through the user's own ssh. It starts in the target's cache of bundled folders,
// which is named "parcels".
class RemoteShell {
 public:
  static constexpr int kSshFailed = 255;

  RemoteShell(const Target& target, const std::string& script);

  Channel& channel() { return ssh_.channel(); }
  // The whole lines of standard error since the last call.
  std::vector<std::string> take_errors();
  // Returns the exit status of the script, or of ssh.
  int wait();
  // The last line of standard error, from the script or from ssh.
  std::string last_error() const;

 private:
  MemoryFile errors_;
  std::size_t errors_taken_ = 0;
  Worker ssh_;
};

}  // namespace ridge
