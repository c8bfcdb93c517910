#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernels/core/problem.h"
#include "support/io/files.h"

// The names of problems in benchmarks, after oneDNN's benchdnn:
//
//   conv   g2ic96ih27oc256kh5ph2     gemm   m256n256k256     pool   max_ic64ih112kh3sh2
namespace ridge {

// Whether this is a problem of a family that has names: conv, gemm or pool.
bool has_descriptor(const Problem& problem);

// The canonical name of a problem, without its batch and its epilogue: benchdnn's, less whatever is a default or
// follows from the rest.
std::string descriptor_text(const Problem& problem);

struct Descriptor {
  Problem item;     // for a batch of one
  Index batch = 1;  // benchdnn's `mb`

  Problem with_batch(Index count) const;
};

// These take any valid spelling, and throw InputError with the cause.
Descriptor parse_descriptor(std::string_view text);
std::vector<Descriptor> read_descriptors(const Path& path);

}  // namespace ridge
