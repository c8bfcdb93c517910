#pragma once

#include "kernels/core/provider.h"

namespace ridge::onednn {

// oneDNN does not weigh its algorithms and layouts against each other, so they are timed, once for each problem. The
// winner is the fastest variant that gives the first one's answer, with the conversions that it would add to a network.
std::string fastest_variant(const Provider& provider, const Request& request, const std::vector<Variant>& variants);

}  // namespace ridge::onednn
