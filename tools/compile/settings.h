#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/numeric/tensor.h"

namespace ridge::compile {

// Something that -c can set.
struct Key {
  std::string name;
  std::string default_value;  // empty if there is none
  std::string help;
  bool required = false;
};

// The values of a backend's keys.
class Settings {
 public:
  // `given` are KEY=VALUE, where KEY may start with the backend's name and a dot. The last of a key counts. Throws
  // InputError for an unknown key, or a required one that is missing.
  Settings(const std::string& backend, const std::vector<Key>& keys, const std::vector<std::string>& given);

  // Empty for a key that is neither set nor has a default.
  const std::string& text(const std::string& key) const { return values_.at(key); }
  // These throw InputError for a value of another kind.
  std::optional<Index> bytes(const std::string& key) const;  // as 4096, 60K or 2M
  const std::string& identifier(const std::string& key) const;

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace ridge::compile
