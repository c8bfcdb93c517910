#include "bench/reports/parsing.h"

#include <cmath>

#include "support/text.h"

namespace ridge {

std::string with_strict_numbers(std::string_view text) {
  constexpr int kMaxDepth = 64;
  if (trim(text).empty()) fail("the report is incomplete: the file is empty");
  if (!trim(text).starts_with('{')) fail("it is not a JSON report; write one with --benchmark_out=FILE");
  std::string strict;
  int depth = 0;
  while (!text.empty()) {
    std::size_t length = std::max(text.find_first_of("{}[]:,\" \t\r\n"), std::size_t{1});
    if (text[0] == '"') {
      for (length = 1; length < text.size() && text[length] != '"'; ++length) length += text[length] == '\\' ? 1 : 0;
      ++length;
    }
    const std::string_view token = text.substr(0, length);
    strict += std::isfinite(parse_number<double>(token).value_or(0)) ? token : "null";
    depth += (token == "{" || token == "[" ? 1 : 0) - (token == "}" || token == "]" ? 1 : 0);
    if (depth > kMaxDepth) fail("it is nested more than {} deep, so it is not a benchmark report", kMaxDepth);
    text.remove_prefix(token.size());
  }
  if (depth > 0) fail("the report is incomplete: it stops part-way, as when a run is interrupted");
  return strict;
}

}  // namespace ridge
