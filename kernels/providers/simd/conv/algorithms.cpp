#include "kernels/providers/simd/conv/algorithms.h"

#include <fmt/core.h>

#include <cmath>

#include "kernels/providers/simd/conv/dense_layers.h"
#include "kernels/providers/simd/conv/direct.h"
#include "kernels/providers/simd/winograd/strassen.h"
#include "kernels/providers/simd/winograd/winograd.h"
#include "support/text.h"

namespace ridge::simd {
namespace {

constexpr const char* kDirect = "direct";

// Each is named for the outputs of a patch under a 3x3 window. Other windows use the same points.
struct WinogradSize {
  const char* name;
  std::array<int, 2> points;
};

constexpr std::array<WinogradSize, 5> kWinogradSizes = {{{"winograd2", {4, 4}},
                                                         {"winograd2x4", {4, 6}},
                                                         {"winograd4", {6, 6}},
                                                         {"winograd4x6", {6, 8}},
                                                         {"winograd6", {8, 8}}}};

// Costs are in the time of one vector's multiply-add. They were fitted to layers timed within their networks.
constexpr double kTileEnds = 2;    // initialising and storing an accumulator, in steps of the depth
constexpr double kOutputCost = 2;  // for a vector written to a tensor
constexpr double kSecondChoice = 1.02;

struct MovingCosts {
  double weight;              // for a vector read from memory
  double transform;           // for a vector at one point of a patch
  double gather;              // for a vector, or for a float where a pixel fills none
  double strassen_transform;  // for a vector at one point of a pair of pixels
};

// Vectors of 64 bytes are multiplied as quickly as those of 32, but moved more slowly.
MovingCosts moving_costs() {
  constexpr Index kNarrowLanes = 8;
  return vector_lanes() <= kNarrowLanes ? MovingCosts{12, 12, 5, 9} : MovingCosts{18, 18, 7.5, 10};
}

// The cost of `count` GEMMs for each group. Fetching the weights overlaps the arithmetic, though never wholly.
double gemm_cost(Index count, Index rows, Index depth, const Conv& conv, Index threads) {
  const Index columns = count * conv.groups * divide_up(conv.channels / conv.groups, vector_lanes());
  const double arithmetic =
      static_cast<double>(columns) * static_cast<double>(rows) * (static_cast<double>(depth) + kTileEnds);
  const double fetching =
      static_cast<double>(columns * depth) * moving_costs().weight * std::sqrt(static_cast<double>(threads));
  return std::cbrt(std::pow(arithmetic, 3) + std::pow(fetching, 3));
}

double vectors_of(Index pixels, Index channels) {
  return static_cast<double>(pixels) * static_cast<double>(divide_up(channels, vector_lanes()));
}

double winograd_cost(const WinogradGeometry& geometry, const EquivalentConv& problem, Index threads) {
  const Index points = geometry.patches() * geometry.points();
  const Index passes = (geometry.axes[0].points > 1 ? 1 : 0) + (geometry.axes[1].points > 1 ? 1 : 0);
  const double transformed = vectors_of(points, geometry.input.channels) + vectors_of(points, geometry.output.channels);
  const ImageShape image(problem.input);
  const double gathered = image.channels < vector_lanes() ? static_cast<double>(image.pixels() * image.channels)
                                                          : vectors_of(image.pixels(), image.channels);
  return gemm_cost(geometry.points(), geometry.patches(), geometry.input.channels / geometry.groups, problem.conv,
                   threads) +
         transformed * moving_costs().transform * (passes == 2 ? 1 : 0.75) +
         (geometry.gathers_phases ? gathered * moving_costs().gather : 0);
}

double strassen_cost(const PointSizes& sizes, Index threads) {
  const Index points = sizes.patches * sizes.points;
  return gemm_cost(sizes.points, sizes.patches, sizes.inputs, {sizes.outputs}, threads) +
         (vectors_of(points, sizes.inputs) + vectors_of(points, sizes.outputs)) * moving_costs().strassen_transform;
}

// A variant, with all that is needed to prepare its kernel.
struct Candidate {
  std::string algorithm;
  Variant variant;
  BlockSize blocks = BlockSize::usual;
  TileShape tile = kTallTile;
  const WinogradSize* winograd = nullptr;
  KernelPtr (*prepare_dense)(const Request&) = nullptr;
};

// Cheapest first.
std::vector<Candidate> list_candidates(const Problem& problem, Index threads, Optimisations optimisations) {
  const EquivalentConv equivalent = as_convolution(problem);
  const Conv& conv = equivalent.conv;
  const Index rows = element_count(problem.output) / conv.channels;
  const Index depth = element_count(conv.weight_shape(equivalent.input)) / conv.channels;
  const double direct = gemm_cost(1, rows, depth, conv, threads) + vectors_of(rows, conv.channels) * kOutputCost;
  const TileShape usual = usual_tile(divide_up(conv.channels / conv.groups, vector_lanes()), depth);

  std::vector<Candidate> candidates;
  const auto add = [&](Candidate candidate) {
    candidate.variant.cost *= static_cast<double>(vector_lanes());
    candidates.push_back(candidate);
    for (const auto& [blocks, name] : {std::pair(BlockSize::half, "/half"), {BlockSize::twice, "/twice"}}) {
      candidates.push_back({candidate.algorithm,
                            {candidate.variant.name + name, candidate.variant.cost * kSecondChoice},
                            blocks,
                            candidate.tile,
                            candidate.winograd});
    }
  };
  // A dense kernel is the only direct one, since the tuner times a layer alone and would not see what its chain saves.
  const auto prepare_dense =
      suits_pointwise(problem, threads) ? prepare_pointwise : (suits_stem(problem) ? prepare_stem : nullptr);
  if (prepare_dense != nullptr) {
    candidates.push_back({.algorithm = kDirect,
                          .variant = {"direct/dense", direct * static_cast<double>(vector_lanes())},
                          .prepare_dense = prepare_dense});
  }
  for (const TileShape tile : prepare_dense != nullptr ? std::vector<TileShape>() : tile_shapes()) {
    const double cost = direct * (tile.vectors == usual.vectors ? 1 : kSecondChoice);
    add({.algorithm = kDirect,
         .variant = {fmt::format("{}/{}x{}", kDirect, tile.rows, tile.vectors), cost},
         .tile = tile});
  }
  for (const WinogradSize& size : kWinogradSizes) {
    const std::optional<WinogradGeometry> geometry =
        WinogradGeometry::of(conv, ImageShape(equivalent.input), size.points);
    if (!geometry || !optimisations.has(Optimisation::winograd) ||
        (geometry->gathers_phases && !optimisations.has(Optimisation::phases)))
      continue;
    add({.algorithm = size.name,
         .variant = {size.name, winograd_cost(*geometry, equivalent, threads)},
         .winograd = &size});
  }
  if (const std::optional<PointSizes> sizes = strassen_sizes(problem);
      sizes && optimisations.has(Optimisation::strassen)) {
    add({.algorithm = kStrassen, .variant = {kStrassen, strassen_cost(*sizes, threads)}});
  }
  std::ranges::stable_sort(candidates, {}, [](const Candidate& candidate) { return candidate.variant.cost; });
  return candidates;
}

}  // namespace

std::vector<std::string> conv_algorithms() {
  std::vector<std::string> names = names_of(kWinogradSizes);
  names.insert(names.begin(), kDirect);
  names.emplace_back(kStrassen);
  return names;
}

std::vector<Variant> conv_variants(const Problem& problem, Index threads, Optimisations optimisations) {
  std::vector<Variant> variants;
  for (const Candidate& candidate : list_candidates(problem, threads, optimisations))
    variants.push_back(candidate.variant);
  return variants;
}

KernelPtr prepare_conv(const Request& request) {
  const std::vector<Candidate> candidates =
      list_candidates(request.problem, request.threads.count(), request.optimisations);
  auto candidate =
      std::ranges::find(candidates, request.algorithm, [](const Candidate& one) { return one.variant.name; });
  if (candidate == candidates.end())
    candidate = std::ranges::find(candidates, request.algorithm, &Candidate::algorithm);
  if (candidate == candidates.end()) candidate = candidates.begin();
  if (candidate->prepare_dense != nullptr) return candidate->prepare_dense(request);
  if (candidate->algorithm == kStrassen) return prepare_strassen(request, candidate->blocks);
  if (candidate->winograd == nullptr) return prepare_direct(request, candidate->tile, candidate->blocks);
  const EquivalentConv equivalent = as_convolution(request.problem);
  return prepare_winograd(
      request, WinogradGeometry::of(equivalent.conv, ImageShape(equivalent.input), candidate->winograd->points).value(),
      candidate->algorithm, candidate->blocks);
}

}  // namespace ridge::simd
