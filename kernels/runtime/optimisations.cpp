#include "kernels/runtime/optimisations.h"

#include <algorithm>

#include "support/text.h"

namespace ridge {
namespace {

unsigned switched_off = 0;

unsigned bits_of(std::string_view names) {
  const std::vector<std::string>& known = optimisation_names();
  unsigned bits = 0;
  for (const std::string_view name : names.empty() ? std::vector<std::string_view>() : split(names, '+')) {
    const auto found = std::ranges::find(known, safe_name(lower_case(trim(name)), ""));
    if (found == known.end()) fail_unknown("optimisation", name, known);
    bits |= 1U << (found - known.begin());
  }
  return bits;
}

}  // namespace

const std::vector<std::string>& optimisation_names() {
  static const std::vector<std::string> names = {"winograd", "phases",   "prefetch",     "huge_pages", "epilogues",
                                                 "in_place", "strassen", "dot_products", "amx"};
  return names;
}

bool uses(Optimisation optimisation) { return (switched_off >> static_cast<int>(optimisation) & 1) == 0; }

void go_without(std::string_view names) { switched_off = bits_of(names); }

std::string usual_spelling(std::string_view names) {
  const unsigned bits = bits_of(names);
  std::string text;
  for (std::size_t i = 0; i < optimisation_names().size(); ++i) {
    if ((bits >> i & 1) != 0) text += (text.empty() ? "" : "+") + optimisation_names()[i];
  }
  return text;
}

}  // namespace ridge
