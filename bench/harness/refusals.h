#pragma once

#include <exception>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "bench/harness/harness.h"

namespace ridge {

// The models, sizes and batches of a sweep that do not load. Each becomes rows with its reason, and the others run.
class Refusals {
 public:
  // Returns what `load` throws, or null.
  std::exception_ptr attempt(const std::string& label, const std::function<void()>& load);
  // Warns once for each label. If nothing has loaded there is no sweep, so it throws the first refusal instead.
  void conclude(bool any_loaded) const;

 private:
  std::set<std::string> labels_;
  std::vector<std::exception_ptr> firsts_;
};

// The same row, which throws `refusal` instead of running.
Row refused(Row row, const std::exception_ptr& refusal);

std::string reason_of(const std::exception_ptr& refusal);

// What a target is given in place of a file that does not load here, and the call with which it refuses that in turn.
std::string refusal_argument(const std::exception_ptr& refusal);
bool is_refusal_argument(const std::string& argument);
void throw_if_refusal(const std::string& argument);

}  // namespace ridge
