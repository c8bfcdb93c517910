#include "support/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

#include "support/error.h"

namespace ridge {
namespace {

constexpr std::string_view kSpace = " \t\r\n\v\f";

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    pieces.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

std::vector<std::string_view> words(std::string_view text) {
  std::vector<std::string_view> found;
  for (std::size_t start = text.find_first_not_of(kSpace); start != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(kSpace, start);
    found.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(kSpace, end);
  }
  return found;
}

std::string_view trim(std::string_view text) {
  const std::size_t start = text.find_first_not_of(kSpace);
  if (start == std::string_view::npos) return {};
  return text.substr(start, text.find_last_not_of(kSpace) - start + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::string upper_case(std::string_view text) {
  std::string upper(text);
  for (char& letter : upper) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return upper;
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::string shell_word(std::string_view text) {
  if (!text.empty() && safe_name(std::string(text), "-+./,:=@") == text) return std::string(text);
  return fmt::format("'{}'", fmt::join(split(text, '\''), R"('\'')"));
}

std::string counted(long count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string safe_name(std::string text, std::string_view allowed) {
  const auto is_unsafe = [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) == 0 && allowed.find(letter) == std::string_view::npos;
  };
  std::ranges::replace_if(text, is_unsafe, '_');
  return text;
}

std::string printable(std::string_view text) {
  std::string safe(text);
  const auto is_control = [](unsigned char letter) { return std::iscntrl(letter) != 0; };
  std::ranges::replace_if(safe, is_control, '?');
  return safe;
}

std::string nearest_name(std::string_view name, const std::vector<std::string>& known) {
  const std::string wanted = lower_case(name);
  const auto distance = [&](const std::string& candidate) { return edit_distance(wanted, lower_case(candidate)); };
  return known.empty() ? "" : *std::ranges::min_element(known, {}, distance);
}

void fail_unknown(std::string_view kind, std::string_view name, const std::vector<std::string>& known) {
  if (known.empty()) fail("unknown {} '{}'", kind, name);
  fail("unknown {} '{}'; did you mean '{}'?", kind, name, nearest_name(name, known));
}

}  // namespace ridge
