#pragma once

#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "models/formats/common/scope.h"
#include "support/io/files.h"

namespace ridge::ncnn {

inline constexpr std::string_view kMagic = "7767517";
inline constexpr Index kUnset = -233;

// A layer's "id=value" settings. It remembers which were asked for, so that none is silently ignored.
class Settings {
 public:
  void parse(std::string_view entry);

  Index integer(int id, Index fallback = 0);
  float real(int id, float fallback = 0);
  std::vector<Index> integers(int id);
  std::vector<float> reals(int id);
  std::string text(int id);
  bool flag(int id, bool fallback = false) { return integer(id, fallback ? 1 : 0) != 0; }
  // For settings that change no result.
  void ignore(std::initializer_list<int> ids);

  // Throws InputError for a setting, other than zero, that nothing asked for.
  void refuse_unread() const;

 private:
  struct Numbers {
    std::vector<double> values;
    bool is_array = false;
  };

  const Numbers& take(int id);
  std::optional<double> number(int id);

  std::map<int, Numbers> numbers_;
  std::map<int, std::string> texts_;
  std::set<int> unread_;
};

struct ParamLayer : LayerLinks {
  Index line;
  Settings settings;
};

struct Param {
  std::vector<ParamLayer> layers;
  std::vector<std::string> notes;
};

// Throws InputError with the line number.
Param read_param(const Path& path);

}  // namespace ridge::ncnn
