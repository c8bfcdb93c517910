#pragma once

#include <optional>

#include "support/numeric/distance.h"
#include "tools/dump/landmarks.h"
#include "tools/dump/manifest.h"

namespace ridge {

// One tensor on two sides. The first side is the one expected.
struct Difference {
  std::vector<std::string> layers;  // the layers that produced it; it is named after the first
  std::string tensor;
  Index run = 0;
  std::array<Shape, 2> shapes;
  Distance distance;
  double divergence;
  std::string fault;     // why it could not be compared; empty if it could
  std::string mismatch;  // what the check finds beside the error: unequal integers, or a common factor in int8

  bool is_within(double tolerance) const { return distance.error <= tolerance && mismatch.empty(); }
};

struct Differences {
  std::vector<Difference> tensors;                // in the order of the network, run by run
  std::array<std::vector<std::string>, 2> alone;  // the tensors that only one side has
  double default_tolerance;
};

Differences compare_arrays(const Path& first, const Path& second);

// Each is a manifest, a folder that holds just one at any depth, or the folder of a run. Tensors are matched by their
// identities, or as in `by_structure` if that matches more. Throws InputError if so few match that the result would
// mislead.
Differences compare_dumps(const Path& first, const Path& second, const Counterparts& by_structure = {});

}  // namespace ridge
