// Exact Winograd on int8. A task transforms a block of patches, and then for each panel of a band multiplies all the
// points and transforms them back, so that the products never leave the cache.
#include <cmath>

#include "kernels/core/integer.h"
#include "kernels/providers/simd/common/blocking.h"
#include "kernels/providers/simd/gemm/panels.h"
#include "kernels/providers/simd/quantized/amx.h"
#include "kernels/providers/simd/quantized/kernels.h"
#include "kernels/providers/simd/quantized/winograd_transforms.h"
#include "kernels/providers/simd/quantized/words.h"
#include "kernels/providers/simd/quantized/workers.h"

namespace ridge::simd::quantized {
namespace {

constexpr Index kTaps = 9;
constexpr double kAmxGain = 8;  // over the tile, which is all that int16 can use

struct PatchSize {
  const char* name;
  int side;
  std::array<std::array<int, 3>, 6> filter_rows;  // a filter's line at each point
  int growth;                                     // of a weight, at most
  int lost_bits;                                  // of a sum
};

// The last row for 4 would be 24, and overflow. The output transform has the rest of that factor.
constexpr std::array<PatchSize, 2> kPatchSizes = {
    {{"winograd2", 2, {{{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}}}, 3 * 3, 2},
     {"winograd4", 4, {{{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}}}, 12 * 12, 6}}};

// Whether the transformed weights fit in 16 bits, and every input gives a sum that can be recovered.
bool is_exact(const PatchSize& size, std::span<const std::int16_t> steps, Index depth) {
  for (; !steps.empty(); steps = steps.subspan(depth)) {
    int largest = 0;
    Index total = 0;
    for (const int step : steps.first(depth)) {
      largest = std::max(largest, std::abs(step));
      total += std::abs(step);
    }
    if (largest * size.growth > INT16_MAX || (total * -INT8_MIN << size.lost_bits) > INT32_MAX) return false;
  }
  return true;
}

// In the time of one vector's products. Fetching the weights overlaps the arithmetic, though never wholly.
double products_cost(Index rows, Index weights, Words words) {
  constexpr double kFetchCost = 10;
  const double vectors = static_cast<double>(weights) / static_cast<double>(vector_lanes() * word_depth(words));
  return vectors * std::cbrt(std::pow(rows, 3) + std::pow(kFetchCost, 3));
}

double winograd_cost(const IntegerPatches& form, Index filter_pairs) {
  constexpr double kInputCost = 2.5;  // for a vector at one point of a patch
  constexpr double kOutputCost = 4;
  const double vectors = static_cast<double>(form.count() * form.points()) / static_cast<double>(vector_lanes());
  return products_cost(form.count(), form.points() * filter_pairs, Words::pairs) +
         vectors * (kInputCost * static_cast<double>(form.in.channels) +
                    kOutputCost * static_cast<double>(form.out.channels));
}

class WinogradKernel : public Kernel {
 public:
  WinogradKernel(const Request& request, const PatchSize& size, const IntegerPatches& form, Index groups,
                 std::span<const std::int16_t> steps)
      : threads_(request.threads),
        form_(form),
        channels_(form.in.channels / groups),
        words_(divide_up(channels_, 2)),
        pairs_(quickest_pairs(request.optimisations)),
        padding_(form.in.channels, static_cast<std::int8_t>(request.problem.input_encoding(0).zero)),
        panels_(form.in.channels, form.out.channels, groups, kWordTileVectors),
        constants_(request, panels_.list, vector_lanes()) {
    choose_blocks();
    traits_ = strided_traits(size.name, request.problem);
    const Index weights = form.points() * channels_ * form.out.channels;
    traits_.transformed = {weights * form.count(), weights};
    if (pairs_ == Words::dot_pairs) traits_.remark = kDotProducts;
    traits_.weight_bytes = sizeof(std::int16_t);
    traits_.scratch_bytes = std::min(threads_.count(), blocks_ * bands_) * share();
    weights_ = AlignedMemory(column_bytes() * panels_.packed_columns);
    for (const Panel& panel : panels_.list) {
      pack(size, panel, steps);
      for (Index point = 0; point < form.points(); ++point) {
        const Index input_offset = (point * point_step_ + panel.input_offset) * Index{sizeof(std::int16_t)};
        points_.push_back({input_offset, 0, point * pair_lanes(), panel.width});
      }
    }
  }

  void run() override {
    for_each_with_scratch(threads_, blocks_ * bands_, binding_.scratch, share(), [&](Index task, std::byte* scratch) {
      run_task(Range{0, form_.count()}.piece(task / bands_, blocks_),
               Range{0, std::ssize(panels_.list)}.piece(task % bands_, bands_), scratch);
    });
  }

 private:
  static Index pair_lanes() { return kWordTileVectors * vector_lanes(); }
  Index column_bytes() const { return form_.points() * words_ * kWordBytes; }
  Index record_bytes() const { return form_.points() * point_step_ * Index{sizeof(std::int16_t)}; }
  Index share() const {
    return round_up(record_bytes() + std::ssize(origins_) * form_.points() * pair_lanes() * kWordBytes, kCacheLine);
  }

  // Records that stay in L2 are quick to read, but every block reads all the weights.
  void choose_blocks() {
    constexpr Index kLeast = 4 * kWordTileRows;
    const Index patch_bytes = form_.points() * form_.in.channels * Index{sizeof(std::int16_t)};
    const Index wanted = std::clamp(l2_floats() * kFloatBytes / 4 / patch_bytes, kLeast, 2 * kLeast);
    blocks_ = std::max(form_.count() / wanted, Index{1});
    if (const Index threads = threads_.count(); blocks_ >= 2 * threads) {
      blocks_ = round_up(blocks_, threads);
    } else if (blocks_ % threads != 0) {
      bands_ = std::min(threads, std::ssize(panels_.list));
    }
    for (Index row = 0; row < divide_up(form_.count(), blocks_); ++row) {
      origins_.push_back(row * form_.in.channels * Index{sizeof(std::int16_t)});
    }
    // An odd number of cache lines spreads the points over the cache's sets.
    constexpr Index kLine = kCacheLine / sizeof(std::int16_t);
    point_step_ = round_up(std::ssize(origins_) * form_.in.channels, 2 * kLine) + kLine;
  }

  void pack(const PatchSize& size, const Panel& panel, std::span<const std::int16_t> steps) {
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
      const auto filter = steps.subspan((panel.column + own) * channels_ * kTaps, channels_ * kTaps);
      constants_.set_start(panel.packed_column + lane, filter, padding_[0]);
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
    auto* const products = reinterpret_cast<std::int32_t*>(scratch + record_bytes());
    transform_integer_inputs(form_, patches, binding_.inputs[0], padding_.data(),
                             reinterpret_cast<std::int16_t*>(scratch), point_step_);
    for (Index i = band.begin; i < band.end; ++i) {
      const Panel& panel = panels_.list[i];
      multiply_words({.words = pairs_,
                      .input = scratch,
                      .origins = std::span(origins_).first(patches.size()),
                      .segments = kOneSegment,
                      .segment_words = words_,
                      .panels = std::span(points_).subspan(i * form_.points(), form_.points()),
                      .weights = weights_.bytes() + panel.packed_column * column_bytes(),
                      .outputs = {.data = products, .stride = form_.points() * pair_lanes()}});
      transform_integer_outputs(form_, patches, products, panel, outputs_);
    }
  }

  const Threads& threads_;
  IntegerPatches form_;
  Index channels_;  // of a group's input
  Index words_;
  Words pairs_;
  std::vector<std::int8_t> padding_;

  Index blocks_ = 1;
  Index bands_ = 1;
  Index point_step_ = 0;
  std::vector<Index> origins_;

  Panels panels_;
  std::vector<Panel> points_;  // to the tile, each point of a panel is a panel
  AlignedMemory weights_;
  OutputConstants constants_;
  Outputs outputs_{};
};

}  // namespace

KernelPtr try_winograd(const Request& request) {
  const Problem& problem = request.problem;
  const auto* conv = std::get_if<Conv>(&problem.op);
  const auto fits = [](const Slide& slide) { return slide.kernel == 3 && slide.stride == 1 && slide.dilation == 1; };
  if (conv == nullptr || !std::ranges::all_of(conv->window, fits) ||
      !request.optimisations.has(Optimisation::winograd) || request.algorithm == "direct") {
    return nullptr;
  }
  std::vector<std::int16_t> steps(request.parameters.weights.value().size());
  read_weight_steps(request.parameters, 0, steps);
  IntegerPatches form{0, ImageShape(problem.inputs[0]), ImageShape(problem.output), conv->window};
  const bool quads = has_dot_products(request.optimisations) && has_symmetric_weights(request.parameters);
  double least = products_cost(form.out.pixels(), std::ssize(steps), quads ? Words::quads : Words::pairs);
  if (quads && has_amx(request.optimisations)) least /= kAmxGain;
  const PatchSize* best = nullptr;
  for (const PatchSize& size : kPatchSizes) {
    form.side = size.side;
    const double cost = request.algorithm == size.name ? 0 : winograd_cost(form, std::ssize(steps) / kTaps);
    if (cost >= least || !is_exact(size, steps, std::ssize(steps) / conv->channels)) continue;
    least = cost;
    best = &size;
  }
  if (best == nullptr) return nullptr;
  form.side = best->side;
  return std::make_unique<WinogradKernel>(request, *best, form, conv->groups, steps);
}

}  // namespace ridge::simd::quantized
