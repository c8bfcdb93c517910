#include "kernels/providers/opencl/gemm/tiling.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "support/system/machine.h"
#include "support/system/memory.h"

namespace ridge::opencl {
namespace {

double real(Index count) { return static_cast<double>(count); }

ProgramSpec gemm_program(const char* name, Index group, Index width, Index panel, const GemmShape& shape) {
  return {name,
          group,
          width,
          {{"PANEL", panel}, {"PER_WORD", shape.arithmetic.per_word}, {"HALVES", shape.arithmetic.halves ? 1 : 0}}};
}

struct CpuTile {
  Index rows;
  Index vectors;
};

// Only AVX-512 is known from its width to have 32 registers.
std::vector<CpuTile> cpu_tiles(Index width) {
  if (width == 16) return {{6, 4}, {8, 3}, {8, 2}, {8, 1}, {1, 4}};
  return {{6, 2}, {4, 3}, {1, 4}};
}

// Pixels are blocked so that a block's input stays in L2 while every panel of weights is applied to it. Where the
// weights are so few that they stay there too, blocks are small, and so the output is written nearly in order.
Index cpu_block_pixels(const GemmShape& shape, const Tiling& tiling, Index rows, Index most_words) {
  constexpr Index kSmallBlockWords = 4 << 10;
  const Index cache_words = std::max(machine().l2_bytes, Index{256} << 10) / kFloatBytes;
  const Index pitch = std::max(tiling.staged_pitch, tiling.words);
  const bool few_weights = tiling.words * shape.out.channels <= cache_words / 8;
  const Index most =
      std::min(few_weights ? std::max(kSmallBlockWords / (pitch + shape.out.channels), rows) : cache_words / 2 / pitch,
               most_words / pitch);
  const Index blocks = divide_up(shape.rows(), std::max(most / rows, Index{1}) * rows);
  return round_up(divide_up(shape.rows(), blocks), rows);
}

std::vector<Tiling> cpu_tilings(const GemmShape& shape, const KernelVariant& variant, const DeviceInfo& device) {
  const Index width = variant.register_width;
  const Index words = divide_up(shape.depth(), shape.arithmetic.per_word);
  const bool stages = !shape.pointwise() || shape.arithmetic.converts_input;
  const Index stage = stages ? std::min(device.local_bytes / 2, Index{1} << 20) / kCacheLine * 16 : 0;
  const Index most_words = stages ? stage : Index{1} << 30;
  // Staging overruns a row by a vector, and an odd number of cache lines spreads the rows over the sets.
  const Index pitch = stages ? round_up(words + width / shape.arithmetic.per_word, 16) | 16 : 0;
  std::vector<Tiling> tilings;
  for (const auto [rows, vectors] : cpu_tiles(width)) {
    if (rows * pitch > most_words) continue;
    const Index panel = vectors * width;
    Tiling tiling{fmt::format("{}x{}", rows, panel), gemm_program("gemm_cpu", 1, width, panel, shape), panel, words};
    tiling.program.defines.insert({{"ROWS", rows}, {"STAGE", stage}});
    if (shape.arithmetic.vnni != 0) {
      tiling.program.defines["VNNI"] = shape.arithmetic.vnni;
      tiling.input_shift = -INT8_MIN;
    }
    tiling.staged_pitch = pitch;
    tiling.block_pixels = cpu_block_pixels(shape, tiling, rows, most_words);
    // Starting a task takes time, so there are only as many as share the work out well. They divide the blocks first.
    const Index group_panels = divide_up(shape.out.channels, panel);
    const Index blocks = divide_up(shape.rows(), tiling.block_pixels);
    const Index wanted = device.compute_units > 1 ? divide_up(4 * device.compute_units, shape.groups) : 1;
    tiling.task_pixels = divide_up(blocks, wanted) * tiling.block_pixels;
    tiling.task_panels = divide_up(group_panels, divide_up(wanted, blocks));
    const double loads_per_product = 1 / real(rows) + 1 / real(vectors);
    const Index made_rows = std::max(shape.rows(), divide_up(shape.rows(), rows) * (rows - 1));
    tiling.cost = real(shape.groups * made_rows * group_panels * panel) * real(words) * (0.9 + loads_per_product / 2);
    tilings.push_back(tiling);
  }
  return tilings;
}

// A work-group of `down` x `across` items, each with `rows` x `vectors` of accumulators, which takes `depth` words at a
// time.
struct GpuTile {
  static constexpr Index kWidth = 4;

  Index items() const { return down * across; }
  Index pixels() const { return down * rows; }
  Index panel() const { return across * vectors * kWidth; }
  Index local_words() const { return 2 * depth * (pixels() + (down > 1 ? kWidth : 0) + panel()); }

  Index down;
  Index across;
  Index rows;
  Index vectors;
  Index depth;
};

constexpr auto kGpuTiles = std::to_array<GpuTile>({{16, 16, 8, 2, 8},
                                                   {16, 16, 8, 2, 16},
                                                   {16, 16, 8, 1, 16},
                                                   {16, 16, 4, 2, 16},
                                                   {16, 16, 4, 1, 16},
                                                   {8, 8, 8, 2, 8},
                                                   {32, 4, 4, 1, 8},
                                                   {16, 8, 8, 1, 8},
                                                   {8, 16, 4, 1, 16},
                                                   {8, 8, 4, 1, 16},
                                                   {2, 32, 4, 1, 8},
                                                   {4, 4, 4, 1, 4},
                                                   {1, 1, 4, 1, 4}});

// Work-groups run in waves over the compute units, which reach their peak only with many items at once. The constants
// come from the makers' guides and not from measurement, so the tuner tries the alternatives.
double gpu_cost(const GemmShape& shape, const GpuTile& tile, const Tiling& tiling, Index units, const Costs& costs) {
  constexpr double kBusyItems = 512;
  constexpr double kWordsOfOverhead = 24;  // a work-group's start and its epilogue
  const Index groups = shape.groups * divide_up(shape.rows(), tile.pixels()) *
                       divide_up(shape.out.channels, tile.panel()) * tiling.splits;
  const Index waves = divide_up(groups, units);
  const double occupancy = std::sqrt(std::min(real(waves * tile.items()) / kBusyItems, 1.0));
  const double idle_lanes = real(round_up(tile.items(), 32)) / real(tile.items());
  const double local_loads = 1 / real(tile.rows) + 1 / real(tile.vectors * GpuTile::kWidth);
  const double global_loads = 1 / real(tile.pixels()) + 1 / real(tile.panel());
  const double word = real(tile.pixels() * tile.panel()) * (0.75 + 1.5 * local_loads + 6 * global_loads);
  const double words = real(divide_up(tiling.words, tiling.splits)) + kWordsOfOverhead;
  const double cost = real(units * waves) * word * words * idle_lanes / occupancy / (shape.arithmetic.halves ? 1.6 : 1);
  if (tiling.splits == 1) return cost;
  return cost + costs.launch + costs.passed_float * real(groups * std::min(tile.pixels(), shape.rows()) * tile.panel());
}

bool fits(const GpuTile& tile, const Arithmetic& arithmetic, const KernelVariant& variant, const DeviceInfo& device) {
  // f16 has a second set of accumulators, and integers hold products before they add them. Both need the registers.
  const bool crowded = arithmetic.halves || arithmetic.per_word > 1;
  if (crowded && tile.rows * tile.vectors > 8) return false;
  const bool last_resort = tile.items() == 1;
  return last_resort || (tile.items() <= variant.most_items && tile.local_words() * kFloatBytes <= device.local_bytes);
}

std::vector<Tiling> gpu_tilings(const GemmShape& shape, const KernelVariant& variant, const DeviceInfo& device) {
  constexpr Index kMostSplits = 64;
  constexpr Index kLeastSteps = 2;  // of each part of a split depth
  const Costs costs(variant, device);
  const bool contiguous = !shape.planar && shape.in.channels % (GpuTile::kWidth * shape.arithmetic.per_word) == 0;
  std::vector<Tiling> tilings;
  for (const GpuTile& tile : kGpuTiles) {
    if (!fits(tile, shape.arithmetic, variant, device)) continue;
    const Index words = round_up(divide_up(shape.depth(), shape.arithmetic.per_word), tile.depth);
    const Index sums = shape.groups * shape.rows() * round_up(shape.out.channels, tile.panel());
    const Index most_splits = std::min({kMostSplits, words / tile.depth / kLeastSteps,
                                        std::min(device.max_buffer_bytes, Index{64} << 20) / (sums * kFloatBytes)});
    for (Index splits = 1; splits == 1 || splits <= most_splits; splits *= 2) {
      Tiling tiling{fmt::format("{}x{}x{}", tile.pixels(), tile.panel(), tile.depth),
                    gemm_program("gemm_gpu", tile.items(), GpuTile::kWidth, tile.panel(), shape), tile.panel(), words,
                    tile.pixels()};
      if (splits > 1) tiling.name += fmt::format("/split{}", splits);
      tiling.splits = splits;
      tiling.program.defines.insert({{"DOWN", tile.down},
                                     {"ROWS", tile.rows},
                                     {"DEPTH", tile.depth},
                                     {"SPLIT", splits > 1 ? 1 : 0},
                                     {"POINTWISE", shape.pointwise() ? 1 : 0},
                                     {"PLANAR", shape.planar ? 1 : 0},
                                     {"CONTIGUOUS", contiguous ? 1 : 0}});
      if (shape.arithmetic.per_word == 4) tiling.program.defines["DOT_PRODUCTS"] = 1;
      tiling.cost = gpu_cost(shape, tile, tiling, device.compute_units, costs);
      tilings.push_back(tiling);
    }
  }
  return tilings;
}

}  // namespace

Costs::Costs(const KernelVariant& variant, const DeviceInfo& device)
    : launch(real(device.compute_units) * (variant.gpu ? 6e5 : 5e5)),
      weight_byte(variant.gpu ? 10 : real(variant.register_width) / 4 * std::sqrt(real(device.compute_units))),
      passed_float(variant.gpu ? 30 : real(variant.register_width) * 1.25) {}

double Costs::with_weights(double arithmetic, const GemmShape& shape) const {
  const Index words = shape.groups * shape.out.channels * divide_up(shape.depth(), shape.arithmetic.per_word);
  return launch + std::hypot(arithmetic, weight_byte * real(stored_size(shape.arithmetic.weights, words)));
}

std::vector<Tiling> list_tilings(const GemmShape& shape, const KernelVariant& variant, const DeviceInfo& device) {
  std::vector<Tiling> tilings = variant.gpu ? std::vector<Tiling>() : cpu_tilings(shape, variant, device);
  // The GPU's kernel also serves a CPU whose local memory cannot stage one window.
  if (tilings.empty()) tilings = gpu_tilings(shape, variant, device);
  for (Tiling& tiling : tilings) tiling.cost = Costs(variant, device).with_weights(tiling.cost, shape);
  return tilings;
}

Tiling choose_tiling(const GemmShape& shape, const KernelVariant& variant, const DeviceInfo& device) {
  const std::vector<Tiling> tilings = list_tilings(shape, variant, device);
  const auto named = std::ranges::find(tilings, variant.tiling, &Tiling::name);
  return named != tilings.end() ? *named : std::ranges::min(tilings, {}, &Tiling::cost);
}

}  // namespace ridge::opencl
