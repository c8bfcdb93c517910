#pragma once

#include "graphs/precision/calibration.h"

// The error that quantising adds, and which layers add most. Each figure is the worst over the samples.
namespace ridge {

struct QuantizationError {
  double error = 0;  // max|x - y| / max|y|
  double cosine = 1;
  double overall_cosine = 1;  // of all the samples together, so that one whose values are near zero does not decide
};

// For each of these values, how far the quantised graph is from the f32 graph.
std::vector<QuantizationError> measure_quantization_errors(const Graph& f32_graph, const Graph& quantized,
                                                           const std::vector<ValueId>& values, const Samples& samples,
                                                           Index threads);

// Mixed precision: keeps enough weighted layers in f32 to hold the error of every value in `answers` within
// `max_error`. A binary search finds how many of the most sensitive are enough, where a layer's sensitivity is the
// error when it alone is quantised. Each of those that the limit can do without is then quantised after all, largest
// first.
QuantizerSettings keep_sensitive_layers(const Graph& f32_graph, const Ranges& ranges, QuantizerSettings settings,
                                        const std::vector<ValueId>& answers, const Samples& samples, double max_error,
                                        Index threads);

}  // namespace ridge
