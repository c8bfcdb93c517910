#include "kernels/providers/simd/gemm/tile.h"

#include <algorithm>

#include "support/system/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/gemm/tile.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/gemm/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

constexpr int kUnroll = 8;

constexpr int most_vectors(int rows) {
  return (kHas32Registers ? kLargeTile : (rows <= kWideTile.rows ? kWideTile : kTallTile)).vectors;
}

// A segment with the address of each row worked out, once for all the panels.
struct Run {
  const float* rows[kTileRows];
  Index length;
  Index first_weight;
};

// The work of one instance of the microkernel: tiles of equal height, times panels of equal width.
struct Sweep {
  const TilePass& pass;
  std::span<const Tile> tiles;
  std::span<const Panel> panels;
  const float* weights;
  ByteSpan next_weights;  // the share of these panels
};

template <int kRows>
HWY_INLINE Run* find_runs(const TilePass& pass, const Tile& tile, Run* run) {
  for (const Segment& segment : pass.segments[tile.pattern]) {
    const float* start = pass.input + segment.offset;
    if (segment.live_rows == (1U << kRows) - 1) {
      RIDGE_UNROLL
      for (int r = 0; r < kRows; ++r) run->rows[r] = start + tile.origins[r];
    } else {
      RIDGE_UNROLL
      for (int r = 0; r < kRows; ++r)
        run->rows[r] = (segment.live_rows >> r & 1) != 0 ? start + tile.origins[r] : pass.zeros;
    }
    run->length = segment.length;
    run++->first_weight = segment.first_weight;
  }
  return run;
}

// Accumulates one run. `k` is the offset at which its rows are first read.
template <int kSets, int kRows, int kVectors>
HWY_INLINE void multiply_run(const Run& run, Index k, const float* panel_weights, Prefetcher& prefetcher,
                             Vector (&accumulators)[kSets][kRows][kVectors]) {
  constexpr Index kWidth = kVectors * kLanes;
  const float* rows[kRows];
  RIDGE_UNROLL
  for (int r = 0; r < kRows; ++r) rows[r] = run.rows[r];
  const float* weights = panel_weights + run.first_weight * kWidth;
  const Index end = k + run.length;
  if constexpr (kRows == 1) {
    // A single row uses each weight once, so it is memory-bound, and memory is quicker when read in several streams.
    constexpr int kStreams = 8;
    constexpr Index kStreamLead = 128;  // in floats
    const Index share = run.length / kStreams;
    for (Index i = 0; i < share; ++i) {
      RIDGE_UNROLL
      for (int s = 0; s < kStreams; ++s) {
        prefetch_vectors<kVectors>(weights + (s * share + i) * kWidth + kStreamLead);
        accumulate(rows, k + s * share + i, weights + (s * share + i) * kWidth, accumulators[s % kSets]);
      }
    }
    k += kStreams * share;
    weights += kStreams * share * kWidth;
  } else {
    for (const Index last = opaque(end - kUnroll); k <= last; k = opaque(k + kUnroll), weights += kUnroll * kWidth) {
      prefetcher.advance();
      accumulate_steps<kUnroll>(rows, k, weights, accumulators);
    }
  }
  for (; k < end; k = opaque(k + 1), weights += kWidth) accumulate(rows, k, weights, accumulators[0]);
}

// Adds the addend, activates and stores. `last` is the access to each row's last vector.
template <int kRows, int kVectors, class Access>
HWY_INLINE void finish(const TilePass& pass, const float* addend, float* output,
                       Vector (&accumulators)[kRows][kVectors], Access last) {
  if (pass.addend != nullptr) {
    RIDGE_UNROLL
    for (int r = 0; r < kRows; ++r, addend = opaque(addend + pass.addend_stride)) {
      RIDGE_UNROLL
      for (int v = 0; v + 1 < kVectors; ++v) accumulators[r][v] += Whole().load(addend + v * kLanes);
      accumulators[r][kVectors - 1] += last.load(addend + (kVectors - 1) * kLanes);
    }
  }
  activate_in_registers(pass.activation, accumulators);
  RIDGE_UNROLL
  for (int r = 0; r < kRows; ++r, output = opaque(output + pass.output_stride)) {
    RIDGE_UNROLL
    for (int v = 0; v + 1 < kVectors; ++v) Whole().store(accumulators[r][v], output + v * kLanes);
    last.store(accumulators[r][kVectors - 1], output + (kVectors - 1) * kLanes);
  }
}

// What each tile prefetches. The last tiles of a pass take the next pass's weights, and those before them take a later
// tile's input.
class FetchSchedule {
 public:
  explicit FetchSchedule(const Sweep& sweep)
      : weights_(sweep.next_weights), advances_(std::ssize(sweep.panels) * (sweep.pass.depth / kUnroll)) {
    constexpr Index kWeightTiles = 24;
    const std::span<const Tile> tiles = sweep.pass.tiles;
    const Index weight_tiles = weights_.empty() ? 0 : std::min(std::ssize(tiles), kWeightTiles);
    weights_from_ = tiles.data() + (std::ssize(tiles) - weight_tiles);
    tile_weights_ = weight_tiles > 0 ? round_up(divide_up(std::ssize(weights_), weight_tiles), kCacheLine) : 0;
    tile_step_ = sweep.tiles.size() > 1 ? sweep.tiles[1].origins[0] - sweep.tiles[0].origins[0] : 0;
    of_weights_ = {tile_weights_, advances_};
    of_input_ = {tile_step_ * kFloatBytes, advances_};
  }

  // A window's last run is the one that no tile above has read.
  HWY_INLINE Prefetcher aim(const Tile& tile, const float* last_run) const {
    Prefetcher prefetcher = &tile < weights_from_ ? of_input_ : of_weights_;
    if (&tile < weights_from_) {
      prefetcher.aim(last_run + 2 * tile_step_, tile_step_ * kFloatBytes);
    } else {
      prefetcher.aim(weights_.data() + (&tile - weights_from_) * tile_weights_, tile_weights_);
    }
    return prefetcher;
  }

 private:
  ByteSpan weights_;
  Index advances_;  // in each tile
  const Tile* weights_from_;
  Index tile_weights_;  // in bytes
  Index tile_step_;     // in the input, from a tile to the next
  Prefetcher of_weights_;
  Prefetcher of_input_;
};

// The microkernel, inside its loops over tiles and panels.
template <int kRows, int kVectors, class Access>
HWY_NOINLINE void multiply(const Sweep& sweep, Access last) {
  // A tile of one or two rows has too few accumulators to hide the latency of FMA, so it splits the depth among several
  // sets of them. The number of sets does not depend on the tile's width, so that all of a pixel's channels are summed
  // in one order, and equal filters give equal bits.
  constexpr int kSets = kRows == 1 ? 4 : (kRows == 2 ? 2 : 1);
  constexpr int kAccumulators = kRows * kVectors;
  constexpr Index kWidth = kVectors * kLanes;
  const TilePass pass = sweep.pass;  // vector stores may alias anything, but not a local
  const FetchSchedule schedule(sweep);
  Prefetcher prefetcher;
  Run runs[kMaxSegments];
  for (const Tile& tile : sweep.tiles) {
    const Run* const end_run = find_runs<kRows>(pass, tile, runs);
    if (end_run != runs) prefetcher = schedule.aim(tile, end_run[-1].rows[0]);
    const float* addend = pass.addend + tile.first_row * pass.addend_stride;
    float* output = pass.output + tile.first_row * pass.output_stride;
    const float* weights = sweep.weights;
    for (const Panel& panel : sweep.panels) {
      Vector accumulators[kSets][kRows][kVectors];
      RIDGE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Vector bias = Whole().load(pass.bias + panel.packed_column + v * kLanes);
        RIDGE_UNROLL
        for (int i = 0; i < kSets * kRows; ++i) accumulators[i / kRows][i % kRows][v] = i < kRows ? bias : splat(0);
      }
      // Hardware prefetchers miss a tile's strided stores, so each panel prefetches part of the next tile's output.
      prefetch_vectors<kAccumulators>(output + kRows * (pass.output_stride + panel.column));

      for (const Run* run = runs; run != end_run; ++run)
        multiply_run(*run, panel.input_offset, weights, prefetcher, accumulators);
      RIDGE_UNROLL
      for (int i = kAccumulators; i < kSets * kAccumulators; ++i) {
        accumulators[0][i % kAccumulators / kVectors][i % kVectors] +=
            accumulators[i / kAccumulators][i % kAccumulators / kVectors][i % kVectors];
      }
      finish(pass, pass.addend != nullptr ? addend + panel.column : nullptr, output + panel.column, accumulators[0],
             last);
      weights += pass.depth * kWidth;
    }
  }
}

// Picks the instance of the microkernel for a sweep's height and width.
template <int kRows = kTileRows, int kVectors = most_vectors(kRows)>
void multiply_any(const Sweep& sweep) {
  const Index last_lanes = sweep.panels[0].width - (kVectors - 1) * kLanes;
  if constexpr (kRows > 1) {
    if (sweep.tiles[0].rows < kRows) return multiply_any<kRows - 1>(sweep);
  }
  if constexpr (kVectors > 1) {
    if (last_lanes <= 0) return multiply_any<kRows, kVectors - 1>(sweep);
  }
  last_lanes == kLanes ? multiply<kRows, kVectors>(sweep, Whole()) : multiply<kRows, kVectors>(sweep, Part{last_lanes});
}

// Takes what comes before `end` off the front of `items`.
template <class Item>
std::span<const Item> take(std::span<const Item>& items, typename std::span<const Item>::iterator end) {
  const std::span<const Item> taken(items.begin(), end);
  items = {end, items.end()};
  return taken;
}

}  // namespace

void multiply_all_tiles(const TilePass& pass) {
  const float* weights = pass.weights;
  for (std::span<const Panel> panels = pass.panels; !panels.empty();) {
    const Index first = panels.data() - pass.panels.data();
    const auto as_wide = [width = panels[0].width](const Panel& panel) { return panel.width == width; };
    const std::span<const Panel> alike = take(panels, std::ranges::find_if_not(panels, as_wide));
    const ByteSpan next = share_of(pass.next_weights, {first, first + std::ssize(alike)}, std::ssize(pass.panels));
    for (std::span<const Tile> tiles = pass.tiles; !tiles.empty();) {
      const auto as_tall = [rows = tiles[0].rows](const Tile& tile) { return tile.rows == rows; };
      multiply_any({pass, take(tiles, std::ranges::partition_point(tiles, as_tall)), alike, weights, next});
    }
    weights += std::ssize(alike) * round_up(alike[0].width, kLanes) * pass.depth;
  }
  if (fits_in_registers(pass.activation)) return;
  const Range columns{pass.panels.front().column, pass.panels.back().column + pass.panels.back().width};
  const Range rows{pass.tiles.front().first_row, pass.tiles.back().first_row + pass.tiles.back().rows};
  activate_rows(pass.activation, pass.output + rows.begin * pass.output_stride + columns.begin, rows.size(),
                pass.output_stride, columns.size());
}

bool has_32_registers() { return kHas32Registers; }

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(multiply_all_tiles);
HWY_EXPORT(has_32_registers);

std::vector<TileShape> tile_shapes() {
  std::vector shapes = {kTallTile, kWideTile};
  if (HWY_DYNAMIC_DISPATCH(has_32_registers)()) shapes.push_back(kLargeTile);
  return shapes;
}

// The large tile takes the fewest instructions for each multiply-add, which counts where there are four units, as on
// some Arm cores, or where a second thread shares the core. Of the others, the wide tile loads less, and the tall one
// has less to do between tiles.
TileShape usual_tile(Index vectors, Index depth) {
  if (HWY_DYNAMIC_DISPATCH(has_32_registers)()) return kLargeTile;
  const bool fills_wide = vectors % kWideTile.vectors == 0;
  const bool fills_tall = vectors % kTallTile.vectors == 0;
  const bool deep = depth >= 256;
  return (fills_wide && !fills_tall) || (deep && (fills_wide || vectors >= 16)) ? kWideTile : kTallTile;
}

void multiply_tiles(const TilePass& pass) { HWY_DYNAMIC_DISPATCH(multiply_all_tiles)(pass); }

}  // namespace ridge::simd
#endif
