#pragma once

#include "kernels/core/provider.h"

namespace ridge::onednn {

// oneDNN does not compare its algorithms and layouts, so they are timed, once for each problem. This returns the
// fastest variant that gives the first one's answer, counting the layout conversions that it would add to a network.
std::string fastest_variant(const Provider& provider, const Request& request, const std::vector<Variant>& variants);

}  // namespace ridge::onednn
