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
  in_place,    // concatenations, slices, and outputs that overwrite their inputs
  strassen,
  dot_products,  // VNNI and Arm's dot-product instructions, in int8
  amx,           // Intel's matrix unit, in int8
  chains,        // layers that run together, a few lines of the image at a time
};

// In the order above.
const std::vector<std::string>& optimisation_names();

// Those that are switched on, which by default is all.
class Optimisations {
 public:
  // `names` are joined by '+', in any order and letter case. Throws InputError for an unknown one.
  static Optimisations all_but(std::string_view names);

  bool has(Optimisation optimisation) const { return (omitted_ >> static_cast<int>(optimisation) & 1) == 0; }
  // The names of those that are off, in the one spelling that a row's name has.
  std::string omitted_names() const;

 private:
  unsigned omitted_ = 0;
};

}  // namespace ridge
