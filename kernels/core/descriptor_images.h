#pragma once

#include <string>

#include "kernels/core/descriptor_entries.h"

// The descriptors of problems on images, with benchdnn's entries for each axis: ih, oh, kh, sh, ph and dh, or iw and so
// on. Their batch is the number of images.
namespace ridge {

std::string spelling(const Conv& conv, const Problem& problem);
std::string spelling(const Deconv& deconv, const Problem& problem);
std::string spelling(const Pool& pool, const Problem& problem);
std::string spelling(const GroupNorm& norm, const Problem& problem);

Problem take_conv(Entries& entries);
Problem take_deconv(Entries& entries);
Problem take_pool(Entries& entries, Pool pool);  // of this kind
Problem take_group_norm(Entries& entries);

}  // namespace ridge
