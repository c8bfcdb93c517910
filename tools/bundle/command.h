#pragma once

#include "support/cli/command.h"

namespace ridge {

void add_bundle_command(Command& program);

}  // namespace ridge
