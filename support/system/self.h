#pragma once

#include <string>
#include <vector>

#include "support/io/files.h"

// How this process was started: directly, by a user-mode QEMU, or by a dynamic loader that was run by name.
namespace ridge {

Path own_program();

// The command line that starts this program again in the same way.
std::vector<std::string> own_command();

// Such as "qemu-aarch64". Empty if the processor itself runs this program.
std::string emulator();

}  // namespace ridge
