#pragma once

#include <vector>

#include "support/io/files.h"

namespace ridge {

// Throws InputError if one of `files` holds the weights of a model beside it that is not among them.
void check_no_model_needs(const std::vector<Path>& files);

}  // namespace ridge
