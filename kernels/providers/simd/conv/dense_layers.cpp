#include "kernels/providers/simd/conv/dense_layers.h"

#include <algorithm>

#include "kernels/core/line_kernel.h"
#include "kernels/providers/simd/common/blocking.h"
#include "kernels/providers/simd/common/workers.h"
#include "kernels/providers/simd/elementwise/post_ops.h"
#include "kernels/providers/simd/gemm/dense.h"

namespace ridge::simd {
namespace {

constexpr Index kLeastRows = 24;  // fewer do not split well into its tiles

bool has_light_weights(const Problem& problem) {
  return element_count(weight_shape(problem.op, problem.inputs[0])) <= l2_floats() / 4;
}

class DenseKernel : public LineKernel, public Lookahead {
 protected:
  DenseKernel(const Request& request, const EquivalentConv& equivalent, bool may_pair)
      : threads_(request.threads),
        problem_(request.problem),
        conv_(equivalent.conv),
        rows_(element_count(problem_.output) / conv_.channels),
        epilogue_(problem_.basic_epilogue()),
        extra_post_ops_(problem_),
        weights_(request.parameters, conv_.groups, may_pair),
        prefetches_(request.optimisations.has(Optimisation::prefetch)) {
    traits_ = strided_traits("direct", problem_, equivalent.layout);
    if (epilogue_.residual) traits_.in_place = 1;
    first_weights_ = weights_.bytes();
  }

  // The rows of a GEMM are dense; those of a convolution are pixels.
  Index row_stride(const Buffer& buffer, Index columns) const {
    return traits_.output == Layout::channels_first ? columns : buffer.pixel_stride;
  }

  // The first of some rows of a tensor.
  struct Place {
    float* first;
    Index stride;
    bool is_cached;
  };

  bool is_small(Index columns) const { return rows_ * columns <= l2_floats_ / 4; }

  Place place_of(const LineBuffer& buffer, const ImageShape& shape, Index line) const {
    return {buffer.line(line), buffer.pixel_stride,
            buffer.capacity < shape.batch * shape.height || is_small(shape.channels)};
  }

  void multiply(Range rows, const Place& input, const Place& output, const std::int32_t* offsets = nullptr,
                ByteSpan next_input = {}) const {
    const ByteSpan next_weights = weights_to_prefetch(rows);
    const Buffer residual = epilogue_.residual ? binding_.inputs[1] : Buffer{};
    const Index residual_stride = epilogue_.residual ? row_stride(residual, conv_.channels) : 0;
    multiply_dense({.weights = weights_,
                    .rows = rows.size(),
                    .input = input.first,
                    .input_stride = input.stride,
                    .offsets = offsets,
                    .addend = residual.floats() + rows.begin * residual_stride,
                    .addend_stride = residual_stride,
                    .output = output.first,
                    .output_stride = output.stride,
                    .activation = epilogue_.activation,
                    .ahead = next_input.empty() ? next_weights : next_input,
                    .prefetches_input = !input.is_cached,
                    .prefetches_output = !output.is_cached});
    if (!extra_post_ops_.empty())
      extra_post_ops_.apply(binding_, {rows.begin, rows.size()}, {0, conv_.channels}, output.first, output.stride);
  }

  const Threads& threads_;
  Problem problem_;
  Conv conv_;
  Index rows_;

 private:
  // Only the last rows prefetch, as many as it takes, since the others would push the weights out of the cache again.
  ByteSpan weights_to_prefetch(Range rows) const {
    constexpr Index kRowsForEqualWeights = 96;
    const Index wanted = divide_up(kRowsForEqualWeights * std::ssize(next_weights_), std::ssize(weights_.bytes()));
    const Index count = std::min(wanted, rows_);
    const Index first = rows_ - count;
    if (!prefetches_ || rows.end <= first) return {};
    return share_of(next_weights_, {std::max(rows.begin - first, Index{0}), rows.end - first}, count);
  }

  BasicEpilogue epilogue_;
  ExtraPostOps extra_post_ops_;
  DenseWeights weights_;
  bool prefetches_;
  Index l2_floats_ = l2_floats();
};

class PointwiseKernel : public DenseKernel {
 public:
  PointwiseKernel(const Request& request, const EquivalentConv& equivalent)
      : DenseKernel(request, equivalent, true), inputs_(equivalent.input[1]) {
    // A block is read once for each width of panel, and again by the post-ops.
    constexpr Index kLeastBlockRows = 56;
    const Index fitting = std::max(l2_floats() / 8 / (inputs_ + conv_.channels), kLeastBlockRows);
    const Index threads = threads_.count();
    blocks_ = std::max(rows_ / fitting, Index{1});
    if (threads > 1) blocks_ = round_up(std::max(blocks_, std::min(2 * threads, rows_ / kLeastBlockRows)), threads);
    blocks_ = std::min(blocks_, rows_);
    if (std::holds_alternative<Conv>(problem_.op)) line_traits_ = LineTraits();
  }

  void run() override {
    const Buffer& input = binding_.inputs[0];
    const Index input_stride = row_stride(input, inputs_);
    const Index output_stride = row_stride(binding_.output, conv_.channels);
    threads_.for_each(blocks_, [&](Index block) {
      const Range rows = Range{0, rows_}.piece(block, blocks_);
      multiply(rows, {input.floats() + rows.begin * input_stride, input_stride, is_small(inputs_)},
               {binding_.output.floats() + rows.begin * output_stride, output_stride, is_small(conv_.channels)});
    });
  }

  void run_lines(const ImagePair& images, Range lines, std::byte* /*scratch*/) const override {
    for (Index y = lines.begin, count = 0; y < lines.end; y += count) {
      count = std::min({lines.end - y, images.input.unbroken_from(y), images.output.unbroken_from(y)});
      multiply({y * images.out.width, (y + count) * images.out.width}, place_of(images.input, images.in, y),
               place_of(images.output, images.out, y));
    }
  }

 private:
  Index inputs_;
  Index blocks_ = 1;
};

// Copies the input lines under a few output lines into scratch memory, with their padding. Every window then has its
// taps at the same offsets, whichever the layout.
class StemKernel : public DenseKernel {
 public:
  StemKernel(const Request& request, const EquivalentConv& equivalent)
      : DenseKernel(request, equivalent, false),
        in_(equivalent.input),
        by_planes_(request.arriving[0] == Layout::channels_first),
        padded_width_(conv_.window[1].pad_before + in_.width + conv_.window[1].pad_after),
        line_floats_(padded_width_ * in_.channels) {
    const auto& [down, across] = conv_.window;
    for (Index channel = 0; channel < in_.channels; ++channel) {
      for (Index tap = 0; tap < down.kernel * across.kernel; ++tap) {
        const Index x = tap % across.kernel * across.dilation;
        offsets_.push_back(
            static_cast<std::int32_t>(tap / across.kernel * down.dilation * line_floats_ +
                                      (by_planes_ ? channel * padded_width_ + x : x * in_.channels + channel)));
      }
    }
    if (by_planes_) traits_.inputs[0] = Layout::channels_first;
    const Index scratch = round_up(lines_under(kLinesAtOnce) * line_floats_ * kFloatBytes, kCacheLine);
    line_traits_ = {.down = down, .reads_ring = false, .scratch_bytes = scratch};
    traits_.scratch_bytes = threads_.count() * scratch;
    scratch_bytes_ = scratch;
  }

  void run() override {
    const ImagePair images(problem_, binding_);
    const Index pieces = divide_up(images.out.height, kLinesAtOnce);
    for_each_with_scratch(
        threads_, in_.batch * pieces, binding_.scratch, scratch_bytes_, [&](Index task, std::byte* scratch) {
          const Index start = task / pieces * images.out.height;
          run_lines(images, Range{start, start + images.out.height}.piece(task % pieces, pieces), scratch);
        });
  }

  void run_lines(const ImagePair& images, Range lines, std::byte* scratch) const override {
    const auto& [down, across] = conv_.window;
    auto* const staged = reinterpret_cast<float*>(scratch);
    const Index width = images.out.width;
    for (Index first = lines.begin; first < lines.end; first += kLinesAtOnce) {
      const Index count = std::min(kLinesAtOnce, lines.end - first);
      for (Index i = 0; i < lines_under(count); ++i)
        stage(first / images.out.height, down.source(first % images.out.height) + i, staged + i * line_floats_);
      for (Index y = first; y < first + count; ++y) {
        const Place input{staged + (y - first) * down.stride * line_floats_,
                          across.stride * (by_planes_ ? 1 : in_.channels), true};
        multiply({y * width, (y + 1) * width}, input, place_of(images.output, images.out, y), offsets_.data(),
                 input_to_prefetch(y / images.out.height, y % images.out.height));
      }
    }
  }

 private:
  static constexpr Index kLinesAtOnce = 4;

  Index lines_under(Index lines) const { return (lines - 1) * conv_.window[0].stride + conv_.window[0].span(); }

  // The input is seldom in the cache. Output lines take turns among its planes, and each prefetches a turn's worth.
  ByteSpan input_to_prefetch(Index item, Index y) const {
    const Buffer& input = binding_.inputs[0];
    const Index planes = by_planes_ ? in_.channels : 1;
    const Index line = in_.width * (by_planes_ ? 1 : input.pixel_stride);
    const Slide& down = conv_.window[0];
    const Index first =
        std::clamp(down.source(y - y % planes + planes + kLinesAtOnce, down.kernel - 1), Index{0}, in_.height);
    const Index count = std::min(planes * down.stride, in_.height - first);
    return std::as_bytes(
        std::span(input.floats() + ((item * planes + y % planes) * in_.height + first) * line, count * line));
  }

  void stage(Index item, Index y, float* to) const {
    if (y < 0 || y >= in_.height) {
      std::fill_n(to, line_floats_, 0.0F);
      return;
    }
    const Buffer& input = binding_.inputs[0];
    const Slide& across = conv_.window[1];
    const Index pixel = by_planes_ ? 1 : in_.channels;  // the floats of one, in a staged run
    for (Index run = 0; run < in_.channels / pixel; ++run) {
      to = std::fill_n(to, across.pad_before * pixel, 0.0F);
      const Index stride = by_planes_ ? 1 : input.pixel_stride;
      const float* from = input.floats() + ((item * in_.channels / pixel + run) * in_.height + y) * in_.width * stride;
      if (stride == pixel) {
        to = std::copy_n(from, in_.width * pixel, to);
      } else {
        for (Index x = 0; x < in_.width; ++x) to = std::copy_n(from + x * stride, pixel, to);
      }
      to = std::fill_n(to, across.pad_after * pixel, 0.0F);
    }
  }

  ImageShape in_;
  bool by_planes_;  // whether the input is channels-first, as the staged lines then are
  Index padded_width_;
  Index line_floats_;
  Index scratch_bytes_ = 0;  // of each thread
  std::vector<std::int32_t> offsets_;
};

}  // namespace

bool suits_pointwise(const Problem& problem, Index threads) {
  const Conv conv = as_convolution(problem).conv;
  return conv.window == Window{} && has_light_weights(problem) &&
         element_count(problem.output) / conv.channels >= kLeastRows * threads;
}

KernelPtr prepare_pointwise(const Request& request) {
  return std::make_unique<PointwiseKernel>(request, as_convolution(request.problem));
}

bool suits_stem(const Problem& problem) {
  constexpr Index kMostChannels = 4;
  const auto* conv = std::get_if<Conv>(&problem.op);
  if (conv == nullptr || conv->groups > 1 || conv->window == Window{}) return false;
  const auto& [down, across] = conv->window;
  const ImageShape in(problem.inputs[0]);
  const Index staged = (down.span() + down.stride) * (across.pad_before + in.width + across.pad_after) * in.channels;
  return in.channels <= kMostChannels && problem.output[3] >= kLeastRows && has_light_weights(problem) &&
         staged <= l2_floats() / 4;
}

KernelPtr prepare_stem(const Request& request) {
  return std::make_unique<StemKernel>(request, as_convolution(request.problem));
}

}  // namespace ridge::simd
