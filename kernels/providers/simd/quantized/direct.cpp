// int8 and f16 convolution and GEMM, around the microkernel of words.h. A task takes one block of output rows and one
// band (a range of panels). It first stages the input rows that the block reads: it copies them, with their padding,
// into its thread's scratch memory as the microkernel's words. Windows are then read straight from that copy.
#include "kernels/core/integer.h"
#include "kernels/providers/simd/common/blocking.h"
#include "kernels/providers/simd/common/workers.h"
#include "kernels/providers/simd/gemm/panels.h"
#include "kernels/providers/simd/quantized/amx.h"
#include "kernels/providers/simd/quantized/kernels.h"
#include "support/numeric/elements.h"

namespace ridge::simd::quantized {
namespace {

// A pointwise convolution treats all pixels alike, so they become an image one pixel wide, which can be cut anywhere.
EquivalentConv with_pixels_as_lines(EquivalentConv equivalent) {
  if (equivalent.conv.window == Window{})
    equivalent.input = {1, equivalent.input[1], ImageShape(equivalent.input).pixels(), 1};
  return equivalent;
}

WordFormat choose_format(const Request& request, Index rows) {
  if (request.problem.precision == Precision::f16) return quickest_halves();
  if (!has_symmetric_weights(request.parameters)) return quickest_pairs(request.optimisations);
  if (has_dot_products(request.optimisations)) return WordFormat::quads;
  return rows <= 2 * kWordTileRows ? WordFormat::byte_pairs : WordFormat::pairs;
}

class DirectKernel : public Kernel {
 public:
  DirectKernel(const Request& request, const EquivalentConv& equivalent)
      : threads_(request.threads),
        conv_(equivalent.conv),
        in_(equivalent.input),
        out_(conv_.output_shape(std::span(&equivalent.input, 1))),
        format_(choose_format(request, out_.pixels())),
        staged_zero_(request.problem.input_encoding(0).zero + (format_ == WordFormat::quads ? quad_offset() : 0)),
        pixel_bytes_(in_.channels * staged_bytes()),
        line_bytes_((conv_.window[1].pad_before + in_.width + conv_.window[1].pad_after) * pixel_bytes_),
        panels_(in_.channels, conv_.channels, conv_.groups, kWordTileVectors),
        constants_(request, panels_.list, vector_lanes()) {
    traits_ = strided_traits("direct", request.problem, equivalent.layout);
    if (format_ == WordFormat::quads || format_ == WordFormat::dot_pairs) traits_.remark = kDotProducts;
    traits_.weight_bytes = weight_word_bytes(format_) / word_depth(format_);
    if (is_float(format_)) traits_.remark = format_ == WordFormat::f16_weights ? kF32Arithmetic : "f16 arithmetic";
    if (request.problem.basic_epilogue().residual) traits_.in_place = 1;
    for (Panel& panel : panels_.list) panel.input_offset *= staged_bytes();
    cut_segments(has_amx(request.optimisations));
    choose_blocks();
    if (on_amx_) traits_.remark = "AMX";
    traits_.scratch_bytes = std::min(threads_.count(), tasks()) * thread_scratch_bytes_;
    pack(request.parameters);
  }

  void run() override {
    for_each_with_scratch(
        threads_, tasks(), binding_.scratch, thread_scratch_bytes_, [&](Index task, std::byte* staged) {
          run_task(task / bands_, Range{0, std::ssize(panels_.list)}.piece(task % bands_, bands_), staged);
        });
  }

 private:
  Index staged_bytes() const { return input_word_bytes(format_) / word_depth(format_); }
  Index group_inputs() const { return in_.channels / conv_.groups; }
  Index column_bytes() const { return std::ssize(segments_) * segment_words_ * weight_word_bytes(format_); }
  Index image_blocks() const { return divide_up(out_.height, block_lines_); }
  Index tasks() const { return out_.batch * image_blocks() * bands_; }
  Index lines_read(Index lines) const { return (lines - 1) * conv_.window[0].stride + conv_.window[0].span(); }

  // A segment's last word may reach into the values after it, for which the weights are zero.
  void cut_segments(bool amx_allowed) {
    const auto& [down, across] = conv_.window;
    segment_taps_ = conv_.groups == 1 && across.dilation == 1 ? across.kernel : 1;
    segment_words_ = divide_up(segment_taps_ * group_inputs(), word_depth(format_));
    for (Index tap = 0; tap < down.kernel * across.kernel; tap += segment_taps_) {
      segments_.push_back(tap / across.kernel * down.dilation * line_bytes_ +
                          tap % across.kernel * across.dilation * pixel_bytes_);
    }
    on_amx_ = amx_allowed && format_ == WordFormat::quads &&
              suits_amx(out_.height * out_.width, std::ssize(segments_), segment_words_);
    if (on_amx_) segment_words_ = round_up(segment_words_, amx_steps(segment_words_));
  }

  // Each block reads all the weights. While those stay in L2, a block is small enough for L1.
  void choose_blocks() {
    constexpr Index kSmallBlock = 16 << 10;
    const Index tile_rows = on_amx_ ? 2 * kAmxRows : kWordTileRows;
    const Index least_rows = 8 * tile_rows;
    const Index quarter = l2_floats() * kFloatBytes / 4;
    const Index line_cost = line_bytes_ * conv_.window[0].stride;
    const bool light = column_bytes() * panels_.packed_columns <= quarter;
    const Index fitting = light ? kSmallBlock / (line_cost + out_.width * out_.channels) : quarter / line_cost;
    Index blocks = std::max(out_.height / std::max(fitting, divide_up(least_rows, out_.width)), Index{1});
    if (const Index wanted = divide_up(4 * threads_.count(), out_.batch); threads_.count() > 1) {
      if (light) blocks = std::max(blocks, std::min(wanted, divide_up(out_.height * out_.width, tile_rows)));
      bands_ = std::min(divide_up(wanted, blocks), std::ssize(panels_.list));
    }
    block_lines_ = std::min(round_up(divide_up(out_.height, blocks), out_.width == 1 ? tile_rows : 1), out_.height);
    const Index pixel_cost = pixel_bytes_ * conv_.window[1].stride;
    for (Index row = 0; row < block_lines_ * out_.width; ++row) {
      origins_.push_back(row / out_.width * line_cost + row % out_.width * pixel_cost);
    }
    if (on_amx_) amx_rows_.emplace(origins_, out_.width == 1 ? line_cost : pixel_cost);
    const Index overreach = on_amx_ ? amx_rows_->overreach() + amx_steps(segment_words_) * kWordBytes : kWordBytes;
    thread_scratch_bytes_ = round_up(lines_read(block_lines_) * line_bytes_ + overreach, kCacheLine);
  }

  // Writes a filter of [channel, tap] into one lane of a panel.
  template <class Stored, class Value>
  void place(const Panel& panel, Index lane, const Value* filter) const {
    const Index depth = word_depth(format_);
    const Index word_step = round_up(panel.width, vector_lanes()) * depth;
    const Index channels = group_inputs();
    const Index taps = std::ssize(segments_) * segment_taps_;
    auto* const first = reinterpret_cast<Stored*>(weights_.bytes() + panel.packed_column * column_bytes());
    for (Index segment = 0; segment < std::ssize(segments_); ++segment) {
      Stored* word = first + segment * segment_words_ * word_step + lane * depth;
      for (Index tap = segment * segment_taps_, within = 0; tap < (segment + 1) * segment_taps_; ++tap) {
        for (Index channel = 0; channel < channels; ++channel) {
          if constexpr (std::is_same_v<Stored, Half>) {
            word[within] = Half::nearest(filter[channel * taps + tap]);
          } else {
            word[within] = static_cast<Stored>(filter[channel * taps + tap]);
          }
          if (++within < depth) continue;
          within = 0;
          word += word_step;
        }
      }
    }
  }

  void pack(const Parameters& parameters) {
    weights_ = AlignedMemory(column_bytes() * panels_.packed_columns);
    const Index depth = parameters.weights.value().size() / conv_.channels;
    std::vector<float> reals(depth);
    std::vector<std::int16_t> integers(depth);
    for (const Panel& panel : panels_.list) {
      for (Index lane = 0, lanes = round_up(panel.width, vector_lanes()); lane < lanes; ++lane) {
        const Index channel = is_float(format_) ? lane : paired_channel(lanes, lane);
        if (channel >= panel.width) continue;
        if (is_float(format_)) {
          parameters.weights->read((panel.column + channel) * depth, reals);
          place<Half>(panel, lane, reals.data());
          continue;
        }
        read_quantized_weights(parameters, panel.column + channel, integers);
        constants_.set_compensation(panel.packed_column + lane, integers, staged_zero_);
        if (format_ == WordFormat::pairs || format_ == WordFormat::dot_pairs) {
          place<std::int16_t>(panel, lane, integers.data());
        } else {
          place<std::int8_t>(panel, lane, integers.data());
        }
      }
    }
  }

  void on_bind() override { outputs_ = constants_.bind(binding_); }

  void pad(std::byte* to, Index bytes) const {
    if (word_depth(format_) == 2) {
      std::fill_n(reinterpret_cast<std::int16_t*>(to), bytes / 2, static_cast<std::int16_t>(staged_zero_));
    } else {
      std::fill_n(to, bytes, static_cast<std::byte>(staged_zero_));
    }
  }

  // Copies the input rows under these output rows into `staged`, as words, with the zero point as padding.
  void stage(Index item, Range lines, std::byte* staged) const {
    const Slide& down = conv_.window[0];
    const Buffer& input = binding_.inputs[0];
    const Index stride = traits_.output == Layout::channels_first ? in_.channels : input.pixel_stride;
    const Index pixel_step = stride * (is_float(format_) ? Index{sizeof(Half)} : 1);
    const auto source = [&](Index y) {
      return input.as<std::byte>() + (item * in_.height + y) * in_.width * pixel_step;
    };
    if (conv_.window == Window{})
      return stage_words(format_, source(lines.begin), lines.size(), stride, in_.channels, staged);
    const Index before = conv_.window[1].pad_before * pixel_bytes_;
    const Index end = before + in_.width * pixel_bytes_;
    for (Index i = 0; i < lines_read(lines.size()); ++i, staged += line_bytes_) {
      const Index y = down.source(lines.begin) + i;
      if (i % down.stride >= down.span()) continue;
      if (!Range{0, in_.height}.contains(y)) {
        pad(staged, line_bytes_);
        continue;
      }
      pad(staged, before);
      stage_words(format_, source(y), in_.width, stride, in_.channels, staged + before);
      pad(staged + end, line_bytes_ - end);
    }
  }

  void run_task(Index block, Range band, std::byte* staged) const {
    const Index item = block / image_blocks();
    const Index first = block % image_blocks() * block_lines_;
    const Range lines{first, std::min(first + block_lines_, out_.height)};
    stage(item, lines, staged);
    const WordPass pass{.format = format_,
                        .input = staged,
                        .origins = std::span(origins_).first(lines.size() * out_.width),
                        .segments = segments_,
                        .segment_words = segment_words_,
                        .panels = std::span(panels_.list).subspan(band.begin, band.size()),
                        .weights = weights_.bytes() + panels_.list[band.begin].packed_column * column_bytes(),
                        .outputs = outputs_.from_row((item * out_.height + first) * out_.width)};
    if (amx_rows_) return multiply_on_amx(pass, *amx_rows_);
    multiply_words(pass);
  }

  const Threads& threads_;
  Conv conv_;
  ImageShape in_;
  ImageShape out_;
  WordFormat format_;
  int staged_zero_;    // the input's zero point in the staged copy
  Index pixel_bytes_;  // these two are sizes in the staged copy
  Index line_bytes_;

  std::vector<Index> segments_;
  Index segment_taps_ = 1;
  Index segment_words_ = 0;
  std::vector<Index> origins_;
  bool on_amx_ = false;
  std::optional<AmxRows> amx_rows_;
  Index block_lines_ = 1;  // of the output
  Index bands_ = 1;
  Index thread_scratch_bytes_ = 0;

  Panels panels_;
  AlignedMemory weights_;
  OutputConstants constants_;
  Outputs outputs_{};
};

}  // namespace

KernelPtr prepare_direct(const Request& request) {
  return std::make_unique<DirectKernel>(request, with_pixels_as_lines(as_convolution(request.problem)));
}

}  // namespace ridge::simd::quantized
