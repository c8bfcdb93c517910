#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/worker/worker.h"

namespace ridge {

// ssh://[user@]host[:port], where the host may be an alias in the user's configuration, or adb://[serial].
struct Target {
  // Without a serial, it asks adb which phone there is. Throws InputError.
  explicit Target(const std::string& text);

  bool is_phone() const { return !serial.empty(); }

  std::string serial;
  std::string user;
  std::string host;
  std::string port;
  std::string name;  // in messages and reports
};

// A script for sh, run on a target through the user's own ssh or adb. It starts in the target's cache of bundled
// folders, which is named "parcels".
class RemoteShell {
 public:
  static constexpr int kConnectionFailed = 255;  // for both

  RemoteShell(const Target& target, const std::string& script);

  Channel& channel() { return client_.channel(); }
  // The whole lines of standard error since the last call.
  std::vector<std::string> take_errors();
  // Returns the exit status of the script, or of the client.
  int wait();
  // The last line of standard error, from the script or from the client.
  std::string last_error() const;

 private:
  std::string serial_;
  MemoryFile errors_;
  std::size_t errors_taken_ = 0;
  Worker client_;
};

}  // namespace ridge
