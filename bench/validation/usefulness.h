#pragma once

// A lower precision may agree with reference and still have lost the answer. Such a row never wins.
namespace ridge {

// The counter that holds the cosine of a row's outputs against those in f32.
inline constexpr const char* kPrecisionCosine = "precision_cosine";
inline constexpr double kLeastUsefulCosine = 0.9;

}  // namespace ridge
