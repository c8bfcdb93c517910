#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/core/problem.h"

// The pieces that descriptors are made of. Everything here throws InputError with the cause.
namespace ridge {

// These remove what they read from the start of `text`.
bool take_prefix(std::string_view& text, std::string_view prefix);
Shape take_dimensions(std::string_view& text);  // "12x128x64"

// The letters and numbers of a descriptor, and its words without a number. Each is taken once, so that a stray one can
// be named.
class Entries {
 public:
  explicit Entries(std::string_view text);

  bool has(const std::string& key) const { return values_.contains(key); }
  std::optional<Index> take(const std::string& key);
  Index need(const std::string& key);
  bool take_word(const std::string& word) { return words_.erase(word) > 0; }
  void refuse_rest() const;

 private:
  std::map<std::string, Index> values_;
  std::set<std::string> words_;
};

// As make_problem, for shapes that a user has given.
Problem checked_problem(const Op& op, std::vector<Shape> inputs);

}  // namespace ridge
