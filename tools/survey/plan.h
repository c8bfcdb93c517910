#pragma once

#include "tools/survey/equipment.h"

namespace ridge::survey {

// What a survey does with what it has found, in order. Tuning adds to the file `records`, which the networks follow.
Steps plan_survey(const Programs& programs, const Equipment& equipment, const Path& records);

}  // namespace ridge::survey
