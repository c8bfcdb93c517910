#pragma once

#include <exception>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "bench/harness/harness.h"

namespace ridge {

// Collects the models, sizes and batches of a sweep that fail to load. Each becomes rows that give the reason, and the
// others still run.
class Refusals {
 public:
  // Returns what `load` throws, or null.
  std::exception_ptr attempt(const std::string& label, const std::function<void()>& load);
  // Warns once for each label. If nothing has loaded there is no sweep, so it throws the first refusal instead.
  void warn_or_throw(bool any_loaded) const;

 private:
  std::set<std::string> labels_;
  std::vector<std::exception_ptr> firsts_;
};

// The same row, which throws `refusal` instead of running.
Row refused(Row row, const std::exception_ptr& refusal);

std::string reason_of(const std::exception_ptr& refusal);

// A model that fails to load locally is sent to a remote target as an argument that holds the error. The target throws
// that error again, so that its rows give the same reason.
std::string refusal_argument(const std::exception_ptr& refusal);
bool is_refusal_argument(const std::string& argument);
void throw_if_refusal(const std::string& argument);

}  // namespace ridge
