#pragma once

#include <optional>
#include <string>

#include "models/core/model.h"
#include "models/locations/server.h"
#include "support/cli/command.h"

namespace ridge {

struct FetchRequest {
  Location model;
  std::optional<Location> weights;  // in place of those beside the model
  std::string format;               // empty to tell it from the file
  std::string model_sha256;         // these two are in lower case, or empty for no check
  std::string weights_sha256;
  FetchLimits limits;
  bool needs_weights = true;  // or else only shapes, and weights are fetched only if the model does not load without
};

// What load_model and workers take: a zoo name or local paths.
struct LocalModel {
  std::string source;
  std::string weights;  // empty for those beside the model
  std::string origin;   // the remote location as it may be shown, or empty

  // Runs `action`, and puts the origin in front of any InputError, which otherwise names only the cached copy.
  template <class Action>
  decltype(auto) naming_origin(Action&& action) const {
    return origin.empty() ? action() : within(origin, action);
  }
};

// Brings whatever is remote into the cache, and checks the digests. Throws InputError with the location and the cause.
LocalModel fetch_model(const FetchRequest& request);

// --sha256, --fetch-timeout and --fetch-limit, which every program that takes a model has.
class FetchOptions {
 public:
  void add_to(Command& command);

  // Throws InputError if --sha256 was given for other than one model.
  void check_model_count(std::size_t count) const;
  // `weights` and `format` may be empty.
  FetchRequest request(const std::string& model, const std::string& weights, const std::string& format) const;

 private:
  std::string sha256_;
  std::string seconds_ = std::to_string(FetchLimits().seconds);
  std::string mebibytes_ = std::to_string(FetchLimits().mebibytes);
};

}  // namespace ridge
