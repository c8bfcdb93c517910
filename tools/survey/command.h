#pragma once

#include "support/cli/command.h"

namespace ridge::survey {

void add_survey_command(Command& program);

}  // namespace ridge::survey
