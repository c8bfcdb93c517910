#pragma once

#include "bench/remote/bundle.h"

// What a program needs in order to run on another machine.
namespace ridge {

// As uname -m says it. Empty for a file that is no program for x86_64 or aarch64.
std::string architecture_of(const Path& program);

// Every library that it loads as it starts, and their loader. Throws InputError if one is missing.
Bundle::FolderContents libraries_of(const Path& program);

}  // namespace ridge
