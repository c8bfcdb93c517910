#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/io/files.h"

namespace ridge::darknet {

// "[type]" and the "key=value" lines under it. As in Darknet, a key's first value counts.
struct Section {
  std::string type;  // under its full name, where it has a short one too
  Index line = 0;
  std::map<std::string, std::string> values;

  std::string text(const std::string& key, const std::string& fallback) const;
  Index integer(const std::string& key, Index fallback = 0) const;
  float real(const std::string& key, float fallback) const;
  bool flag(const std::string& key) const { return integer(key) != 0; }
  // Throws InputError if the key is absent.
  Shape integers(const std::string& key) const;
};

// Whether the first line that counts is [net].
bool starts_with_net(std::string_view text);

// [net], and then a section for each layer. Throws InputError with the line number.
std::vector<Section> read_cfg(const Path& path);

}  // namespace ridge::darknet
