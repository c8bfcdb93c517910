#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "bench/validation/accuracy_check.h"

// Where reference cannot run a model, two frameworks check each other.
namespace ridge {

// A row that nothing has checked has a part of its label that starts so. It is never named the fastest.
inline constexpr std::string_view kUnchecked = "unchecked";
bool says_unchecked(std::string_view label);

// Without a graph, nothing says what the outputs should be like. They may be empty, or not finite where both are.
// The result is empty if that leaves nothing to compare.
std::optional<AccuracyCheck> cross_check(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                                         Precision precision);

}  // namespace ridge
