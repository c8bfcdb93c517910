#pragma once

#include "tools/survey/equipment.h"

namespace ridge::survey {

inline constexpr const char* kSummaryFile = "summary.txt";

struct Findings {
  std::string summary;
  bool any_failed = false;
};

// Writes the reports, their page, the summary and the log into `folder`, as things stand.
Findings write_findings(const Path& folder, const Equipment& equipment, const Steps& steps, const SurveyLog& log,
                        bool has_ended);

}  // namespace ridge::survey
