#pragma once

#include "bench/remote/bundle.h"

namespace ridge {

// A script for sh that holds these programs and their libraries, and that unpacks and runs them on a machine with
// nothing installed. Throws InputError.
std::string pack_bundle(const Bundle::FolderContents& programs);

}  // namespace ridge
