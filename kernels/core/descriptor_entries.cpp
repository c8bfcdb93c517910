#include "kernels/core/descriptor_entries.h"

#include <algorithm>
#include <utility>

#include "support/error.h"
#include "support/text.h"

namespace ridge {

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

Shape take_dimensions(std::string_view& text) {
  const std::string_view all = text.substr(0, text.find_first_not_of("0123456789x"));
  Shape shape;
  for (const std::string_view digits : split(all, 'x')) {
    const std::optional<Index> size = parse_number<Index>(digits);
    if (!size) fail("expected sizes such as 128x64 at '{}'", text);
    shape.push_back(*size);
  }
  check_shape(shape);
  text.remove_prefix(all.size());
  return shape;
}

Entries::Entries(std::string_view text) {
  while (!text.empty()) {
    text.remove_prefix(std::min(text.find_first_not_of('_'), text.size()));
    const std::string_view key = text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
    const std::string_view rest = text.substr(key.size());
    const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
    // A name runs from its `n` to the end; GEMM's `n` is followed by a number.
    const bool is_name = key.starts_with('n') && (key.size() > 1 || digits.empty() || has("ic"));
    if (text.empty() || is_name) break;
    if (rest.empty() || rest.starts_with('_')) {
      words_.emplace(key);
    } else {
      const std::optional<Index> value = parse_number<Index>(digits);
      if (key.empty() || !value) fail("expected letters and a number at '{}'", text);
      if (*value > kMaxElements) fail("{} is too large", key);
      if (!values_.emplace(key, *value).second) fail("{} is given twice", key);
    }
    text = rest.substr(digits.size());
  }
}

std::optional<Index> Entries::take(const std::string& key) {
  if (words_.contains(key)) fail("{} has no number", key);
  const auto entry = values_.extract(key);
  return entry ? std::optional(entry.mapped()) : std::nullopt;
}

Index Entries::need(const std::string& key) {
  const std::optional<Index> value = take(key);
  if (!value) fail("{} is missing", key);
  return *value;
}

void Entries::refuse_rest() const {
  if (values_.empty() && words_.empty()) return;
  fail("'{}' is not an entry that Ridge knows here", values_.empty() ? *words_.begin() : values_.begin()->first);
}

Problem checked_problem(const Op& op, std::vector<Shape> inputs) {
  std::ranges::for_each(inputs, check_shape);
  return make_problem(op, std::move(inputs));
}

}  // namespace ridge
