#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ridge {

// Every piece between separators, empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);

// The runs of characters between white space.
std::vector<std::string_view> words(std::string_view text);

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

std::string_view without_byte_order_mark(std::string_view text);

// `text` with '_' for each character but letters, digits and those `allowed`.
std::string safe_name(std::string text, std::string_view allowed = "-");

// Text from a file made safe for one line of a terminal: control characters become '?'.
std::string printable(std::string_view text);

// `text` as one word of a shell's command, in quotes if it needs them.
std::string shell_word(std::string_view text);

// "1 core", "2 cores".
std::string counted(long count, std::string_view noun);

// The whole of `text` as a number, if it is one.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// The known name that takes the fewest edits to reach.
std::string nearest_name(std::string_view name, const std::vector<std::string>& known);

// Throws InputError: "unknown KIND 'NAME'; did you mean 'NEAREST'?"
[[noreturn]] void fail_unknown(std::string_view kind, std::string_view name, const std::vector<std::string>& known);

// The `name` of each row of a table.
template <class Table>
std::vector<std::string> names_of(const Table& table) {
  std::vector<std::string> names;
  names.reserve(table.size());
  for (const auto& row : table) names.emplace_back(row.name);
  return names;
}

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.emplace_back(entry.first);
  return keys;
}

// The row of a table with this `name`, in any letter case.
template <class Table>
const auto& find_named(const Table& table, std::string_view kind, std::string_view name) {
  for (const auto& row : table) {
    if (lower_case(row.name) == lower_case(name)) return row;
  }
  fail_unknown(kind, name, names_of(table));
}

}  // namespace ridge
