#pragma once

#include "models/formats/darknet/cfg.h"

// Each key of a section is one that its layer reads, one that changes no result, or else is refused.
namespace ridge::darknet {

// The section's type and, if it has one, the setting that Ridge does not support: "convolutional with xnor".
std::string operator_name(const Section& section);

// Darknet would pass over a key that it does not know, and so run another network than the file's author meant.
void refuse_unknown_keys(const Section& section);

}  // namespace ridge::darknet
