// Exact Winograd on int8. A task transforms a block of patches. Then, for each panel in its band (a range of panels),
// it runs the GEMMs of all the points and transforms their outputs back, so that those never leave the cache.
#include <cmath>

#include "kernels/core/integer.h"
#include "kernels/providers/simd/common/blocking.h"
#include "kernels/providers/simd/common/workers.h"
#include "kernels/providers/simd/gemm/panels.h"
#include "kernels/providers/simd/quantized/amx.h"
#include "kernels/providers/simd/quantized/kernels.h"
#include "kernels/providers/simd/quantized/winograd_transforms.h"
#include "kernels/providers/simd/quantized/words.h"

namespace ridge::simd::quantized {
namespace {

constexpr Index kTaps = 9;
constexpr double kAmxGain = 8;  // AMX's speed-up over the vector microkernel; Winograd's int16 cannot use it

struct PatchSize {
  const char* name;
  int side;
  std::array<std::array<int, 3>, 6> filter_rows;  // the filter transform: a row for each point
  int growth;                                     // the largest factor by which it enlarges a weight
  int lost_bits;                                  // the accumulator's bits that the scaling uses up
};

// The last row for 4 would be 24, and overflow. The output transform has the rest of that factor.
constexpr std::array<PatchSize, 2> kPatchSizes = {
    {{"winograd2", 2, {{{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}}}, 3 * 3, 2},
     {"winograd4", 4, {{{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}}}, 12 * 12, 6}}};

// Whether the transformed weights fit in 16 bits, and every input gives an accumulator that can be recovered.
bool is_exact(const PatchSize& size, std::span<const std::int16_t> filters, Index depth) {
  for (; !filters.empty(); filters = filters.subspan(depth)) {
    int largest = 0;
    Index total = 0;
    for (const int weight : filters.first(depth)) {
      largest = std::max(largest, std::abs(weight));
      total += std::abs(weight);
    }
    if (largest * size.growth > INT16_MAX || (total * -INT8_MIN << size.lost_bits) > INT32_MAX) return false;
  }
  return true;
}

// The unit is the time of one vector's multiply-add. Fetching the weights overlaps the arithmetic, though never wholly.
double gemm_cost(Index rows, Index weights, WordFormat format) {
  constexpr double kFetchCost = 10;
  const double vectors = static_cast<double>(weights) / static_cast<double>(vector_lanes() * word_depth(format));
  return vectors * std::cbrt(std::pow(rows, 3) + std::pow(kFetchCost, 3));
}

// Dot products multiply twice as fast, and vectors of 64 bytes move more slowly, so transforms then count for more.
double transform_weight(WordFormat pairs) {
  constexpr Index kFittedLanes = 8;
  return (pairs == WordFormat::dot_pairs ? 2 : 1) * (vector_lanes() > kFittedLanes ? 1.75 : 1);
}

double winograd_cost(const IntegerGeometry& geometry, Index filter_pairs, WordFormat pairs) {
  constexpr double kInputCost = 2.5;  // for a vector at one point of a patch
  constexpr double kOutputCost = 4;
  const double vectors =
      static_cast<double>(geometry.patches() * geometry.points()) / static_cast<double>(vector_lanes());
  return gemm_cost(geometry.patches(), geometry.points() * filter_pairs, WordFormat::pairs) +
         vectors * transform_weight(pairs) *
             (kInputCost * static_cast<double>(geometry.in.channels) +
              kOutputCost * static_cast<double>(geometry.out.channels));
}

class WinogradKernel : public WeightedKernel {
 public:
  WinogradKernel(const Request& request, const PatchSize& size, const IntegerGeometry& geometry, Index groups,
                 std::span<const std::int16_t> filters)
      : threads_(request.threads),
        geometry_(geometry),
        channels_(geometry.in.channels / groups),
        words_(divide_up(channels_, 2)),
        format_(quickest_pairs(request.optimisations)),
        padding_(geometry.in.channels, static_cast<std::int8_t>(request.problem.input_encoding(0).zero)),
        panels_(geometry.in.channels, geometry.out.channels, groups, kWordTileVectors),
        constants_(request, panels_.list, vector_lanes()) {
    choose_blocks();
    traits_ = strided_traits(size.name, request.problem);
    const Index weights = geometry.points() * channels_ * geometry.out.channels;
    traits_.transformed = {weights * geometry.patches(), weights};
    if (format_ == WordFormat::dot_pairs) traits_.remark = kDotProducts;
    traits_.weight_bytes = sizeof(std::int16_t);
    traits_.scratch_bytes = std::min(threads_.count(), blocks_ * bands_) * thread_scratch_bytes();
    weights_ = AlignedMemory(column_bytes() * panels_.packed_columns);
    for (const Panel& panel : panels_.list) {
      pack(size, panel, filters);
      for (Index point = 0; point < geometry.points(); ++point) {
        const Index input_offset = (point * point_step_ + panel.input_offset) * Index{sizeof(std::int16_t)};
        points_.push_back({input_offset, 0, point * pair_lanes(), panel.width});
      }
    }
  }

  void run() override {
    for_each_with_scratch(threads_, blocks_ * bands_, binding_.scratch, thread_scratch_bytes(),
                          [&](Index task, std::byte* scratch) {
                            run_task(Range{0, geometry_.patches()}.piece(task / bands_, blocks_),
                                     Range{0, std::ssize(panels_.list)}.piece(task % bands_, bands_), scratch);
                          });
  }

  void set_input(float scale, int zero) override {
    std::ranges::fill(padding_, static_cast<std::int8_t>(zero));
    constants_.set_input(scale, zero);
  }

 private:
  static Index pair_lanes() { return kWordTileVectors * vector_lanes(); }
  Index column_bytes() const { return geometry_.points() * words_ * kWordBytes; }
  Index transformed_bytes() const { return geometry_.points() * point_step_ * Index{sizeof(std::int16_t)}; }
  Index thread_scratch_bytes() const {
    return round_up(transformed_bytes() + std::ssize(origins_) * geometry_.points() * pair_lanes() * kWordBytes,
                    kCacheLine);
  }

  // Small blocks keep the transformed tiles in L2, but every block reads all the weights.
  void choose_blocks() {
    constexpr Index kLeast = 4 * kWordTileRows;
    const Index patch_bytes = geometry_.points() * geometry_.in.channels * Index{sizeof(std::int16_t)};
    const Index wanted = std::clamp(l2_floats() * kFloatBytes / 4 / patch_bytes, kLeast, 2 * kLeast);
    blocks_ = std::max(geometry_.patches() / wanted, Index{1});
    if (const Index threads = threads_.count(); blocks_ >= 2 * threads) {
      blocks_ = round_up(blocks_, threads);
    } else if (blocks_ % threads != 0) {
      bands_ = std::min(threads, std::ssize(panels_.list));
    }
    for (Index row = 0; row < divide_up(geometry_.patches(), blocks_); ++row) {
      origins_.push_back(row * geometry_.in.channels * Index{sizeof(std::int16_t)});
    }
    // An odd number of cache lines spreads the points over the cache's sets.
    constexpr Index kLine = kCacheLine / sizeof(std::int16_t);
    point_step_ = round_up(std::ssize(origins_) * geometry_.in.channels, 2 * kLine) + kLine;
  }

  void pack(const PatchSize& size, const Panel& panel, std::span<const std::int16_t> filters) {
    const Index lanes = round_up(panel.width, vector_lanes());
    const int points = size.side + 2;
    auto* const packed = reinterpret_cast<std::int16_t*>(weights_.bytes() + panel.packed_column * column_bytes());
    const auto weigh = [&](int point, int first, int second, int third) {
      return size.filter_rows[point][0] * first + size.filter_rows[point][1] * second +
             size.filter_rows[point][2] * third;
    };
    for (Index lane = 0; lane < lanes; ++lane) {
      const Index own = paired_channel(lanes, lane);
      if (own >= panel.width) continue;
      const auto filter = filters.subspan((panel.column + own) * channels_ * kTaps, channels_ * kTaps);
      constants_.set_compensation(panel.packed_column + lane, filter, padding_[0]);
      for (Index channel = 0; channel < channels_; ++channel) {
        const std::int16_t* w = &filter[channel * kTaps];
        std::int16_t* to = packed + (channel / 2 * lanes + lane) * 2 + channel % 2;
        for (int x = 0; x < points; ++x) {
          const std::array column = {weigh(x, w[0], w[1], w[2]), weigh(x, w[3], w[4], w[5]),
                                     weigh(x, w[6], w[7], w[8])};
          for (int y = 0; y < points; ++y, to += words_ * lanes * 2) {
            *to = static_cast<std::int16_t>(weigh(y, column[0], column[1], column[2]));
          }
        }
      }
    }
  }

  void on_bind() override { outputs_ = constants_.bind(binding_); }

  void run_task(Range patches, Range band, std::byte* scratch) const {
    static constexpr std::array<Index, 1> kOneSegment = {0};
    auto* const gemm_outputs = reinterpret_cast<std::int32_t*>(scratch + transformed_bytes());
    transform_integer_inputs(geometry_, patches, binding_.inputs[0], padding_.data(),
                             reinterpret_cast<std::int16_t*>(scratch), point_step_);
    for (Index i = band.begin; i < band.end; ++i) {
      const Panel& panel = panels_.list[i];
      multiply_words({.format = format_,
                      .input = scratch,
                      .origins = std::span(origins_).first(patches.size()),
                      .segments = kOneSegment,
                      .segment_words = words_,
                      .panels = std::span(points_).subspan(i * geometry_.points(), geometry_.points()),
                      .weights = weights_.bytes() + panel.packed_column * column_bytes(),
                      .outputs = {.data = gemm_outputs, .stride = geometry_.points() * pair_lanes()}});
      transform_integer_outputs(geometry_, patches, gemm_outputs, panel, outputs_);
    }
    if (has_post_ops()) finish_patches(patches, columns_of(std::span(panels_.list).subspan(band.begin, band.size())));
  }

  // Applies the post-ops to each run of patches that lie side by side, a line at a time.
  void finish_patches(Range patches, Range columns) const {
    const ImageShape& out = geometry_.out;
    const Index side = geometry_.side;
    for (Index strip = patches.begin / geometry_.across(); strip * geometry_.across() < patches.end; ++strip) {
      const Index left = std::max(patches.begin - strip * geometry_.across(), Index{0}) * side;
      const Index right = std::min((patches.end - strip * geometry_.across()) * side, out.width);
      const Index top = strip % geometry_.down() * side;
      for (Index y = top; y < std::min(top + side, out.height); ++y) {
        apply_post_ops({(strip / geometry_.down() * out.height + y) * out.width + left, right - left}, columns);
      }
    }
  }

  const Threads& threads_;
  IntegerGeometry geometry_;
  Index channels_;  // of a group's input
  Index words_;
  WordFormat format_;
  std::vector<std::int8_t> padding_;

  Index blocks_ = 1;
  Index bands_ = 1;
  Index point_step_ = 0;
  std::vector<Index> origins_;

  Panels panels_;
  std::vector<Panel> points_;  // the microkernel takes each point of a panel as a panel of its own
  AlignedMemory weights_;
  OutputConstants constants_;
  Outputs outputs_{};
};

}  // namespace

WeightedKernelPtr try_winograd(const Request& request) {
  const Problem& problem = request.problem;
  const auto* conv = std::get_if<Conv>(&problem.op);
  const auto fits = [](const Slide& slide) { return slide.kernel == 3 && slide.stride == 1 && slide.dilation == 1; };
  if (conv == nullptr || !std::ranges::all_of(conv->window, fits) ||
      !request.optimisations.has(Optimisation::winograd) || request.algorithm == "direct") {
    return nullptr;
  }
  std::vector<std::int16_t> filters(request.parameters.weights.value().size());
  read_quantized_weights(request.parameters, 0, filters);
  IntegerGeometry geometry{0, ImageShape(problem.inputs[0]), ImageShape(problem.output), conv->window};
  const bool quads = has_dot_products(request.optimisations) && has_symmetric_weights(request.parameters);
  double least = gemm_cost(geometry.out.pixels(), std::ssize(filters), quads ? WordFormat::quads : WordFormat::pairs);
  if (quads && has_amx(WordFormat::quads, request.optimisations)) least /= kAmxGain;
  const PatchSize* best = nullptr;
  for (const PatchSize& size : kPatchSizes) {
    geometry.side = size.side;
    const double cost = request.algorithm == size.name ? 0
                                                       : winograd_cost(geometry, std::ssize(filters) / kTaps,
                                                                       quickest_pairs(request.optimisations));
    if (cost >= least || !is_exact(size, filters, std::ssize(filters) / conv->channels)) continue;
    least = cost;
    best = &size;
  }
  if (best == nullptr) return nullptr;
  geometry.side = best->side;
  return std::make_unique<WinogradKernel>(request, *best, geometry, conv->groups, filters);
}

}  // namespace ridge::simd::quantized
