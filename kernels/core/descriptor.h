#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernels/core/problem.h"
#include "support/io/files.h"

// The names of problems in benchmarks, after oneDNN's benchdnn:
//
//   conv        g2ic96ih27oc256kh5ph2
//   deconv      deconv_ic64ih28oc32kh4sh2ph1
//   pool        max_ic64ih112kh3sh2
//   gemm        m256n256k256
//   matmul      12x128x64:12x64x128t        with a t after an operand that is stored transposed
//   attention   h32kv8q128k128d64_causal
//   norm        layer_197x768, rms_128x2048, group_g32ic256ih28
//   softmax     softmax_1536x128, softmax_1x21x64x64_axis1
namespace ridge {

// Whether this is a problem of one of these families.
bool has_descriptor(const Problem& problem);
std::string_view family_name(const Problem& problem);

// The canonical name of a problem, without its batch and its epilogue: benchdnn's, less whatever is a default or
// follows from the rest. It also leaves out what changes the work little or not at all, such as a bias or an epsilon.
std::string descriptor_text(const Problem& problem);

struct Descriptor {
  Problem item;     // for a batch of one
  Index batch = 1;  // benchdnn's `mb`

  // A batch is that many items: more images, more rows, or for a matmul one more leading axis on both operands.
  Problem with_batch(Index count) const;
};

// The problem that a layer's name stands for.
Descriptor descriptor_of(const Problem& layer);

// These take any valid spelling, and throw InputError with the cause.
Descriptor parse_descriptor(std::string_view text);
std::vector<Descriptor> read_descriptors(const Path& path);

}  // namespace ridge
