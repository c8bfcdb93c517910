#pragma once

// A row in low precision can pass the accuracy check, which is at that same precision, and still be useless because it
// is so far from f32. Such a row is never named the fastest.
namespace ridge {

// The counter that holds the cosine of a row's outputs against those in f32.
inline constexpr const char* kPrecisionCosine = "precision_cosine";
inline constexpr double kLeastUsefulCosine = 0.9;

}  // namespace ridge
