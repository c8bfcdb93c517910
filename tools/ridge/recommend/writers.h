#pragma once

#include <string>

#include "support/io/json_output.h"
#include "tools/ridge/recommend/search.h"

namespace ridge {

// What a recommendation says beside the search's results.
struct Question {
  std::string model;
  std::string sizes;          // as "224x224, batch 1"
  std::string error_meaning;  // what an error is the measure of
  std::string calibration;    // see instructions_for
  Budget budget;
  std::vector<Omission> omissions;  // from before the search
  std::string noise;                // a warning, or empty
};

Json recommendation_json(const Question& question, const Search& search);
std::string recommendation_text(const Question& question, const Search& search, std::size_t width);

}  // namespace ridge
