#include "kernels/providers/simd/depthwise/depthwise.h"

#include "kernels/providers/simd/depthwise/by_planes.h"

namespace ridge::simd {
namespace {

constexpr const char* kByLines = "depthwise/lines";
constexpr const char* kByPlanes = "depthwise/planes";

}  // namespace

// Going by planes rereads less input but strides through memory, which pays for wide windows over many channels.
std::vector<Variant> depthwise_variants(const Problem& problem) {
  constexpr double kSecondChoice = 1.2;
  const Conv& conv = std::get<Conv>(problem.op);
  const auto cost = static_cast<double>(problem.macs());
  if (!fits_depthwise_planes(conv, problem)) return {{kByLines, cost}};
  const bool by_planes = conv.window[1].kernel > 3 && conv.channels >= 96;
  return {{by_planes ? kByPlanes : kByLines, cost}, {by_planes ? kByLines : kByPlanes, cost * kSecondChoice}};
}

KernelPtr prepare_depthwise(const Request& request) {
  const std::vector<Variant> variants = depthwise_variants(request.problem);
  const Variant& chosen = variants.back().name == request.algorithm ? variants.back() : variants.front();
  const auto prepare = chosen.name == kByPlanes ? prepare_depthwise_planes : prepare_depthwise_lines;
  return prepare(std::get<Conv>(request.problem.op), request);
}

AlignedMemory pack_depthwise(const Parameters& parameters, Index width) {
  const std::vector<float> weights = parameters.weights.value().values();
  const std::vector<float> bias = parameters.bias_values();
  const Index channels = std::ssize(bias);
  const Index taps = std::ssize(weights) / channels;
  AlignedMemory packed(round_up(channels, width) * (1 + taps) * kFloatBytes);
  for (Index channel = 0; channel < channels; ++channel) {
    float* column = packed.floats() + channel / width * width * (1 + taps) + channel % width;
    column[0] = bias[channel];
    for (Index tap = 0; tap < taps; ++tap) column[(1 + tap) * width] = weights[channel * taps + tap];
  }
  return packed;
}

}  // namespace ridge::simd
