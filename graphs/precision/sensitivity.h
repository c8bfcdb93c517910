#pragma once

#include "graphs/precision/calibration.h"

// What quantising costs, and which layers cost most. Each figure is the worst over the samples.
namespace ridge {

struct Loss {
  double error = 0;  // max|x - y| / max|y|
  double cosine = 1;
  double overall_cosine = 1;  // of all the samples together, so that one whose values are near zero does not decide
};

// For each of these values, how far the quantised graph is from the other.
std::vector<Loss> measure_losses(const Graph& wide, const Graph& quantized, const std::vector<ValueId>& values,
                                 const Samples& samples, Index threads);

// The settings with as few of the most sensitive products kept in f32 as a search finds to hold the error of every
// answer within `max_error`. A product's sensitivity is the harm of quantising it alone.
QuantizerSettings keep_sensitive_layers(const Graph& wide, const Ranges& ranges, QuantizerSettings settings,
                                        const std::vector<ValueId>& answers, const Samples& samples, double max_error,
                                        Index threads);

}  // namespace ridge
