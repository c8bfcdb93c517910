#pragma once

#include "bench/remote/bundle.h"

namespace ridge {

// Adds this program as it was built for `architecture`, which is what uname -m says, with its libraries and their
// loader, so that it needs nothing from the target's system. `builds` are folders with other builds of it. Returns the
// command that starts it. Throws InputError if there is no such build.
std::vector<std::string> add_own_program(Bundle& bundle, const std::string& architecture,
                                         const std::vector<std::string>& builds);

}  // namespace ridge
