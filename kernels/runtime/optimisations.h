#pragma once

#include <string>
#include <string_view>
#include <vector>

// What Ridge does only for speed. A worker can go without any of these, so that a report shows what each is worth.
namespace ridge {

enum class Optimisation {
  winograd,
  phases,      // Winograd for strided convolutions
  prefetch,    // of a layer's next weights
  huge_pages,  // for weights and arenas
  epilogues,   // activations and residuals inside the kernel before them
  in_place,    // concatenations, slices, and outputs over spent inputs
  strassen,
  dot_products,  // the instructions for them, in int8
  amx,           // Intel's matrix unit, in int8
};

// In the order above.
const std::vector<std::string>& optimisation_names();

bool uses(Optimisation optimisation);

// For the whole process, before it loads a model. `names` are joined by '+'; empty switches all back on.
void go_without(std::string_view names);

// The same names in one spelling and order. Throws InputError for an unknown one.
std::string usual_spelling(std::string_view names);

}  // namespace ridge
