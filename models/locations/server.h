#pragma once

#include <memory>
#include <string>

#include "models/locations/draft.h"
#include "models/locations/location.h"
#include "support/error.h"

namespace ridge {

struct FetchLimits {
  Index seconds = 3600;    // for each file
  Index mebibytes = 8192;  // for all the files of one location
};

// No answer came, as opposed to a refusal or a download that broke.
struct Unreachable : InputError {
  using InputError::InputError;
};

// One connection, for a file and those beside it.
class Server {
 public:
  enum class Answer { kSent, kUnchanged, kNoSuchFile };  // a folder is no file

  virtual ~Server() = default;

  // `version` is the server's version tag for the cached copy, or empty; it becomes that of the file that is sent to
  // `draft`. Any outcome but these three answers is an InputError that names the location.
  virtual Answer get(const Location& file, std::string& version, Draft& draft) = 0;
};

std::unique_ptr<Server> http_server(const FetchLimits& limits);
std::unique_ptr<Server> sftp_server(const Location& location, const FetchLimits& limits);

}  // namespace ridge
