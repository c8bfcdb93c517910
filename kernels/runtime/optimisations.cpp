#include "kernels/runtime/optimisations.h"

#include <algorithm>

#include "support/text.h"

namespace ridge {

const std::vector<std::string>& optimisation_names() {
  static const std::vector<std::string> names = {"winograd", "phases",   "prefetch",     "huge_pages", "epilogues",
                                                 "in_place", "strassen", "dot_products", "amx",        "chains"};
  return names;
}

Optimisations Optimisations::all_but(std::string_view names) {
  const std::vector<std::string>& known = optimisation_names();
  Optimisations chosen;
  for (const std::string_view name : names.empty() ? std::vector<std::string_view>() : split(names, '+')) {
    const auto found = std::ranges::find(known, safe_name(lower_case(trim(name)), ""));
    if (found == known.end()) fail_unknown("optimisation", name, known);
    chosen.omitted_ |= 1U << (found - known.begin());
  }
  return chosen;
}

std::string Optimisations::omitted_names() const {
  std::string text;
  for (std::size_t i = 0; i < optimisation_names().size(); ++i) {
    if (!has(static_cast<Optimisation>(i))) text += (text.empty() ? "" : "+") + optimisation_names()[i];
  }
  return text;
}

}  // namespace ridge
