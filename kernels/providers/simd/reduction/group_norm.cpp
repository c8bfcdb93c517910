#include <cmath>

#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/reduction/line_norm.h"
#include "support/system/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/reduction/group_norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {

// For each channel of some channels-last pixels: its mean, and the sum of its squared distances from that.
void measure_channels(const float* input, Index pixels, Index channels, float* means, float* squares) {
  for_vectors(channels, [&](Index channel, auto access) RIDGE_INLINE_LAMBDA {
    const auto pixel = [&](Index i) RIDGE_INLINE_LAMBDA { return access.load(input + i * channels + channel); };
    Vector mean = splat(0);
    for (Index i = 0; i < pixels; ++i) mean += pixel(i);
    mean *= splat(1 / static_cast<float>(pixels));
    Vector sum = splat(0);
    for (Index i = 0; i < pixels; ++i) sum = hn::MulAdd(pixel(i) - mean, pixel(i) - mean, sum);
    access.store(mean, means + channel);
    access.store(sum, squares + channel);
  });
}

// (x - mean) * factor + shift, where `terms` has a row of each.
void standardise_pixels(const float* input, Index pixels, Index channels, const float* terms, float* output) {
  for (Index start = 0; start < pixels * channels; start += channels) {
    for_vectors(channels, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
      const Vector centred = access.load(input + start + i) - access.load(terms + i);
      access.store(hn::MulAdd(centred, access.load(terms + channels + i), access.load(terms + 2 * channels + i)),
                   output + start + i);
    });
  }
}

void standardise_plane(const float* input, Index pixels, Standardisation by, float shift, float* output) {
  for_vectors(pixels, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
    access.store(hn::MulAdd(access.load(input + i) - splat(by.mean), splat(by.factor), splat(shift)), output + i);
  });
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {
namespace {

HWY_EXPORT(measure_channels);
HWY_EXPORT(standardise_pixels);
HWY_EXPORT(standardise_plane);

// It works in the layout in which its input arrives.
class GroupNormKernel : public Kernel {
 public:
  GroupNormKernel(const GroupNorm& norm, const Request& request)
      : threads_(request.threads),
        norm_(norm),
        batch_(request.problem.output[0]),
        channels_(request.problem.output[1]),
        pixels_(element_count(request.problem.output) / batch_ / channels_),
        group_channels_(channels_ / norm.groups),
        chunks_(divide_up(pixels_, kChunkPixels)) {
    for (const Shape& operand : Shapes(request.problem.inputs).subspan(1)) {
      if (operand[1] != channels_ || element_count(operand) != channels_) decline_operator(request.problem);
    }
    traits_ = uniform_traits("three_pass", request.problem, convenient_layout(request));
    traits_.in_place = 0;
    if (traits_.output == Layout::channels_last) traits_.scratch_bytes = (3 + 2 * chunks_) * channels_ * kFloatBytes;
  }

  void run() override {
    if (traits_.output == Layout::channels_last) {
      for (Index item = 0; item < batch_; ++item) run_by_pixels(item);
      return;
    }
    threads_.for_ranges(batch_ * norm_.groups, 3 * group_channels_ * pixels_, [&](Range groups) {
      for (Index group = groups.begin; group < groups.end; ++group) run_by_planes(group);
    });
  }

 private:
  static constexpr Index kChunkPixels = 64;

  float scale(Index channel) const { return binding_.inputs.size() > 1 ? binding_.inputs[1].floats()[channel] : 1; }
  float shift(Index channel) const { return binding_.inputs.size() > 2 ? binding_.inputs[2].floats()[channel] : 0; }

  // `group` counts through the whole batch.
  void run_by_planes(Index group) const {
    const float* const input = binding_.inputs[0].floats();
    const Index first = group * group_channels_;
    const Standardisation by = measure_line(input + first * pixels_, group_channels_ * pixels_, norm_.epsilon);
    for (Index plane = first; plane < first + group_channels_; ++plane) {
      const auto kernel = HWY_DYNAMIC_DISPATCH(standardise_plane);
      kernel(input + plane * pixels_, pixels_, {by.mean, by.factor * scale(plane % channels_)},
             shift(plane % channels_), binding_.output.floats() + plane * pixels_);
    }
  }

  Range pixels_of(Index chunk) const { return Range{0, pixels_}.piece(chunk, chunks_); }
  // The scratch memory has the three rows of terms, and then the means and the squares of each chunk.
  float* means_of(Index chunk) const { return binding_.scratch.floats() + (3 + 2 * chunk) * channels_; }

  Standardisation join_chunks(Range channels) const {
    const auto mean_of = [&](const auto& term) {
      double sum = 0;
      for (Index chunk = 0; chunk < chunks_; ++chunk) {
        const auto pixels = static_cast<double>(pixels_of(chunk).size());
        const float* const means = means_of(chunk);
        for (Index i = channels.begin; i < channels.end; ++i) sum += term(pixels, means[i], means[channels_ + i]);
      }
      return sum / static_cast<double>(pixels_ * group_channels_);
    };
    const double mean = mean_of([](double pixels, double own, double) { return pixels * own; });
    const double variance = mean_of(
        [&](double pixels, double own, double squares) { return squares + pixels * (own - mean) * (own - mean); });
    return {static_cast<float>(mean), static_cast<float>(1 / std::sqrt(variance + norm_.epsilon))};
  }

  void run_by_pixels(Index item) const {
    const float* const input = binding_.inputs[0].floats() + item * pixels_ * channels_;
    float* const output = binding_.output.floats() + item * pixels_ * channels_;
    float* const terms = binding_.scratch.floats();
    threads_.for_ranges(chunks_, kChunkPixels * channels_, [&](Range chunks) {
      const auto kernel = HWY_DYNAMIC_DISPATCH(measure_channels);
      for (Index chunk = chunks.begin; chunk < chunks.end; ++chunk) {
        const Range own = pixels_of(chunk);
        kernel(input + own.begin * channels_, own.size(), channels_, means_of(chunk), means_of(chunk) + channels_);
      }
    });
    for (Index first = 0; first < channels_; first += group_channels_) {
      const Standardisation by = join_chunks({first, first + group_channels_});
      for (Index i = first; i < first + group_channels_; ++i) {
        terms[i] = by.mean;
        terms[channels_ + i] = by.factor * scale(i);
        terms[2 * channels_ + i] = shift(i);
      }
    }
    threads_.for_ranges(pixels_, 2 * channels_, [&](Range own) {
      const auto kernel = HWY_DYNAMIC_DISPATCH(standardise_pixels);
      kernel(input + own.begin * channels_, own.size(), channels_, terms, output + own.begin * channels_);
    });
  }

  const Threads& threads_;
  GroupNorm norm_;
  Index batch_;
  Index channels_;
  Index pixels_;
  Index group_channels_;
  Index chunks_;
};

}  // namespace

KernelPtr prepare(const GroupNorm& norm, const Request& request) {
  return std::make_unique<GroupNormKernel>(norm, request);
}

}  // namespace ridge::simd
#endif
