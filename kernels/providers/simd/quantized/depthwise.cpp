#include "kernels/core/integer.h"
#include "kernels/providers/simd/common/blocking.h"
#include "kernels/providers/simd/common/workers.h"
#include "kernels/providers/simd/quantized/depthwise_rings.h"
#include "kernels/providers/simd/quantized/kernels.h"
#include "kernels/providers/simd/quantized/words.h"

namespace ridge::simd::quantized {
namespace {

// Cuts the channels into panels of two vectors. The last overlaps the one before, unless it is the only one.
std::vector<Panel> paired_panels(Index channels) {
  const Index lanes = 2 * vector_lanes();
  std::vector<Panel> panels;
  for (Index first = 0; first < channels; first += lanes) {
    panels.push_back({0, std::max(std::min(first, channels - lanes), Index{0}), first, std::min(channels, lanes)});
  }
  return panels;
}

class DepthwiseKernel : public WeightedKernel {
 public:
  explicit DepthwiseKernel(const Request& request)
      : threads_(request.threads),
        geometry_(std::get<Conv>(request.problem.op).window, ImageShape(request.problem.inputs[0]),
                  ImageShape(request.problem.output),
                  has_dot_products(request.optimisations) && has_symmetric_weights(request.parameters)),
        lanes_(2 * vector_lanes()),
        padding_(lanes_, static_cast<std::int8_t>(request.problem.input_encoding(0).zero)),
        panels_(paired_panels(geometry_.in.channels)),
        constants_(request, panels_, lanes_),
        thread_scratch_bytes_(round_up(
            geometry_.window[0].span() * geometry_.line_pixels * lanes_ * Index{sizeof(std::int32_t)}, kCacheLine)) {
    // A task is a band of output rows. Every panel reads a part of each of its cache lines, so it must stay in L2.
    const Index bytes = (geometry_.in.pixels() + geometry_.out.pixels()) / geometry_.in.batch * geometry_.in.channels;
    const Index wanted = threads_.count() == 1 ? 1 : divide_up(2 * threads_.count(), geometry_.in.batch);
    bands_ = std::min(std::max(divide_up(bytes, l2_floats() * kFloatBytes / 4), wanted), geometry_.out.height);
    traits_ = strided_traits("depthwise", request.problem);
    traits_.scratch_bytes = std::min(threads_.count(), geometry_.in.batch * bands_) * thread_scratch_bytes_;
    if (geometry_.quads) traits_.remark = kDotProducts;
    geometry_.quads ? pack<std::int8_t>(request.parameters) : pack<std::int16_t>(request.parameters);
  }

  void run() override {
    const Buffer& input = binding_.inputs[0];
    for_each_with_scratch(
        threads_, geometry_.in.batch * bands_, binding_.scratch, thread_scratch_bytes_,
        [&](Index task, std::byte* ring) {
          const Index item = task / bands_;
          const Range lines = Range{0, geometry_.out.height}.piece(task % bands_, bands_);
          convolve_rings(
              {.geometry = geometry_,
               .image = input.as<std::int8_t>() + item * geometry_.in.height * geometry_.in.width * input.pixel_stride,
               .pixel_stride = input.pixel_stride,
               .padding = padding_.data(),
               .lines = lines,
               .panels = panels_,
               .weights = reinterpret_cast<const std::int32_t*>(weights_.bytes()),
               .outputs = outputs_.from_row(item * geometry_.out.height * geometry_.out.width),
               .ring = reinterpret_cast<std::int32_t*>(ring)});
          const ImageShape& out = geometry_.out;
          apply_post_ops({(item * out.height + lines.begin) * out.width, lines.size() * out.width}, {0, out.channels});
        });
  }

  void set_input(float scale, int zero) override {
    std::ranges::fill(padding_, static_cast<std::int8_t>(zero));
    constants_.set_input(scale, staged_zero());
  }

 private:
  int staged_zero() const { return padding_[0] + (geometry_.quads ? quad_offset() : 0); }

  template <class Stored>
  void pack(const Parameters& parameters) {
    const Index width = geometry_.window[1].kernel;
    const Index words = geometry_.window[0].kernel * geometry_.line_words * geometry_.phases;
    weights_ = AlignedMemory(std::ssize(panels_) * words * lanes_ * Index{sizeof(std::int32_t)});
    std::vector<std::int16_t> filter(geometry_.window[0].kernel * width);
    for (const Panel& panel : panels_) {
      auto* const packed = reinterpret_cast<Stored*>(weights_.bytes() + panel.packed_column * words * kWordBytes);
      for (Index lane = 0; lane < lanes_; ++lane) {
        const Index channel = paired_channel(lanes_, lane);
        if (channel >= panel.width) continue;
        read_quantized_weights(parameters, panel.column + channel, filter);
        constants_.set_compensation(panel.packed_column + lane, filter, staged_zero());
        for (Index phase = 0; phase < geometry_.phases; ++phase) {
          for (Index tap = 0; tap < std::ssize(filter); ++tap) {
            const Index place = tap % width + phase;
            const Index word =
                (tap / width * geometry_.line_words + place / geometry_.word_taps) * geometry_.phases + phase;
            packed[(word * lanes_ + lane) * geometry_.word_taps + place % geometry_.word_taps] =
                static_cast<Stored>(filter[tap]);
          }
        }
      }
    }
  }

  void on_bind() override { outputs_ = constants_.bind(binding_); }

  const Threads& threads_;
  RingGeometry geometry_;
  Index lanes_;
  std::vector<std::int8_t> padding_;
  std::vector<Panel> panels_;
  OutputConstants constants_;
  Index thread_scratch_bytes_;
  Index bands_ = 1;
  AlignedMemory weights_;
  Outputs outputs_{};
};

}  // namespace

WeightedKernelPtr prepare_depthwise(const Request& request) { return std::make_unique<DepthwiseKernel>(request); }

}  // namespace ridge::simd::quantized
