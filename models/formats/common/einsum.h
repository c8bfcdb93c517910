#pragma once

#include <string>
#include <vector>

#include "graphs/ir/builder.h"

namespace ridge {

// A tensor with a label for each axis. A label that comes again means the diagonal.
struct EinsumTerm {
  ValueId value;
  std::string labels;
};

// The product of one or more terms, summed over the labels that `result` lacks, with the rest in its order.
ValueId einsum(Builder& builder, const std::vector<EinsumTerm>& terms, const std::string& result);

}  // namespace ridge
