// The choice of the arithmetic and the algorithm for a convolution, and the direct one.

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "kernels/core/f32_fallback.h"
#include "kernels/providers/opencl/gemm/tiled_gemm.h"
#include "kernels/providers/opencl/gemm/winograd.h"
#include "kernels/providers/opencl/kernels.h"

namespace ridge::opencl {
namespace {

GemmShape shape_of(const Problem& problem) {
  const EquivalentConv equivalent = as_convolution(problem);
  const Conv& conv = equivalent.conv;
  GemmShape shape{ImageShape(equivalent.input), ImageShape(conv.output_shape(std::span(&equivalent.input, 1))),
                  conv.window, conv.groups};
  shape.in.channels /= conv.groups;
  shape.out.channels /= conv.groups;
  return shape;
}

// A network's first layer gathers its few channels from where they arrive, which saves a launch.
bool reads_planes(const Request& request, const GemmShape& shape) {
  return request.arriving[0] == Layout::channels_first && shape.taps() > 1 && shape.groups == 1 &&
         shape.in.channels <= 4;
}

Arithmetic choose_arithmetic(const Request& request, const Formats& formats, const KernelVariant& variant, Index rows) {
  // A CPU would convert each weight again for every tile of rows, which pays only where reading it takes longer.
  constexpr Index kMostRowsOfNarrowWeights = 64;
  const Features& features = session_of(request).features();
  const Precision precision = request.problem.precision;
  Arithmetic arithmetic{.converts_input = formats.input(0).type != kF32};
  if (formats.requantization) {
    const bool has_dots = variant.gpu ? features.dot_products : features.vnni != 0;
    const bool in_bytes = has_dots && has_symmetric_weights(request.parameters);
    arithmetic.per_word = in_bytes ? 4 : 2;
    arithmetic.vnni = in_bytes && !variant.gpu ? features.vnni : 0;
  } else if (is_16_bit(precision) && (variant.gpu || rows <= kMostRowsOfNarrowWeights)) {
    arithmetic.weights = storage_type(precision);
    arithmetic.halves = variant.gpu && features.halves && precision == Precision::f16 && formats.input(0).type == kF16;
  }
  return arithmetic;
}

struct Candidate {
  std::string algorithm;
  std::optional<Winograd> winograd;
  Tiling tiling;
  double cost;
};

// Of the algorithm that the variant names if that applies, and otherwise of all.
std::vector<Candidate> list_candidates(const GemmShape& shape, const KernelVariant& variant, const DeviceInfo& device) {
  std::vector<Candidate> all;
  for (const char* algorithm : kAlgorithms) {
    const std::optional<Winograd> winograd = Winograd::of(shape, algorithm, variant, device);
    if (!winograd && algorithm != kAlgorithms[0]) continue;
    for (const Tiling& tiling : list_tilings(winograd ? winograd->gemm() : shape, variant, device)) {
      all.push_back(
          {algorithm, winograd, tiling, winograd ? winograd->cost(tiling, Costs(variant, device)) : tiling.cost});
    }
  }
  if (std::ranges::count(all, variant.algorithm, &Candidate::algorithm) > 0) {
    std::erase_if(all, [&](const Candidate& one) { return one.algorithm != variant.algorithm; });
  }
  return all;
}

KernelPlan plan_direct(const Request& request, const GemmShape& shape, const Formats& formats, const Tiling& tiling) {
  Session& session = session_of(request);
  const TiledGemm gemm(session, shape, tiling, {formats.output, formats.input(0), formats.input(1), formats.post_ops},
                       TiledGemm::regular_groups(shape, tiling, shape.out.channels, shape.in.channels));
  std::optional<IntegerScales> scales;
  if (formats.requantization)
    scales.emplace(IntegerScales{*formats.requantization, request.problem.input_encoding(0).zero});
  const std::vector<Panels> weights = upload_panels(session, shape, tiling, request.parameters, scales);
  KernelTraits traits = strided_traits("", request.problem, as_convolution(request.problem).layout);
  if (shape.planar) traits.inputs[0] = Layout::channels_first;
  traits.scratch_bytes = gemm.scratch_bytes();
  traits.weight_bytes = stored_size(shape.arithmetic.weights) / shape.arithmetic.per_word;
  if (shape.arithmetic.halves) traits.remark = "f16 arithmetic, summed in f32";
  if (shape.arithmetic.per_word == 4) traits.remark = "dot products";
  return {traits, [=](const Binding& buffers) {
            Launches launches;
            gemm.add_launches(launches, {buffers.output, buffers.inputs[0], buffers.inputs.back(), buffers.scratch},
                              weights);
            return launches;
          }};
}

}  // namespace

KernelPlan plan_gemm(const Request& request, const KernelVariant& variant) {
  const Problem& problem = request.problem;
  const Formats formats(request);
  GemmShape shape = shape_of(problem);
  shape.planar = reads_planes(request, shape);
  shape.arithmetic = choose_arithmetic(request, formats, variant, shape.rows());
  const Candidate chosen =
      std::ranges::min(list_candidates(shape, variant, request.device->info()), {},
                       [&](const Candidate& one) { return std::pair(one.tiling.name != variant.tiling, one.cost); });

  // Weights that are held as f32 still have the values of the problem's precision.
  const bool widened = is_16_bit(problem.precision) && (chosen.winograd || shape.arithmetic.weights == DataType::f32);
  const Parameters parameters =
      widened ? with_rounded_weights(request.parameters, storage_type(problem.precision)) : request.parameters;
  const Request own{problem, parameters, request.threads, request.arriving, request.device};
  KernelPlan work = chosen.winograd ? chosen.winograd->plan(own, variant, chosen.tiling)
                                    : plan_direct(own, shape, formats, chosen.tiling);
  work.traits.algorithm =
      fmt::format("{} {}{}", variant.name(), chosen.winograd ? chosen.algorithm + " " : "", chosen.tiling.name);
  if (problem.basic_epilogue().residual) work.traits.in_place = 1;
  return work;
}

std::vector<Variant> list_gemm_variants(const Problem& problem, const KernelVariant& variant,
                                        const DeviceInfo& device) {
  std::vector<Variant> variants;
  for (const Candidate& one : list_candidates(shape_of(problem), variant, device)) {
    variants.push_back({one.algorithm + "/" + one.tiling.name, one.cost});
  }
  return variants;
}

}  // namespace ridge::opencl
