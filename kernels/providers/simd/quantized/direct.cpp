// int8, f16 and bf16 convolution and GEMM, around the microkernel of words.h. A task takes one block of output rows and
// one band (a range of panels). It first stages the input rows that the block reads: it copies them, with their
// padding, into its thread's scratch memory as the microkernel's words. Windows are then read straight from that copy.
#include <algorithm>
#include <optional>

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

// The taps whose inputs lie side by side, and so form one segment.
Index segment_taps(const Conv& conv) {
  return conv.groups == 1 && conv.window[1].dilation == 1 ? conv.window[1].kernel : 1;
}

Index segment_depth(const EquivalentConv& equivalent) {
  return segment_taps(equivalent.conv) * equivalent.input[1] / equivalent.conv.groups;
}

// The format that suits any weights.
WordFormat choose_format(const Request& request, Index rows, Index depth) {
  if (request.problem.precision == Precision::f16) return quickest_halves();
  if (request.problem.precision == Precision::bf16) {
    // A segment of floats cannot be padded: what lies after it may be a NaN, which a weight of zero does not cancel.
    const bool pairs = has_bf16_dot_products(request.optimisations) && depth % 2 == 0;
    return pairs ? WordFormat::bf16_pairs : WordFormat::bf16_weights;
  }
  if (!has_symmetric_weights(request.parameters)) return quickest_pairs(request.optimisations);
  if (has_dot_products(request.optimisations)) return WordFormat::quads;
  return rows <= 2 * kWordTileRows ? WordFormat::byte_pairs : WordFormat::pairs;
}

const char* remark_on(WordFormat format) {
  if (format == WordFormat::pairs || format == WordFormat::byte_pairs) return "";
  if (format == WordFormat::octets) return "byte products";
  if (format == WordFormat::f16_arithmetic) return "f16 arithmetic";
  return word_depth(format) == 1 ? kF32Arithmetic : kDotProducts;
}

class DirectKernel : public WeightedKernel {
 public:
  DirectKernel(const Request& request, const EquivalentConv& equivalent, WordFormat format)
      : threads_(request.threads),
        conv_(equivalent.conv),
        in_(equivalent.input),
        out_(conv_.output_shape(std::span(&equivalent.input, 1))),
        format_(format),
        staged_zero_(as_staged(request.problem.input_encoding(0).zero)),
        pixel_bytes_(in_.channels * staged_bytes()),
        line_bytes_((conv_.window[1].pad_before + in_.width + conv_.window[1].pad_after) * pixel_bytes_),
        panels_(in_.channels, conv_.channels, conv_.groups, kWordTileVectors),
        constants_(request, panels_.list, vector_lanes()) {
    traits_ = strided_traits("direct", request.problem, equivalent.layout);
    traits_.remark = remark_on(format_);
    traits_.weight_bytes = weight_word_bytes(format_) / word_depth(format_);
    if (format_ == WordFormat::octets) {
      // The peak of int8 is that of pairs, which would take eight instructions for these five.
      traits_.transformed = {request.problem.macs() * 5 / 8, request.parameters.weights.value().size()};
    }
    if (request.problem.basic_epilogue().residual) traits_.in_place = 1;
    for (Panel& panel : panels_.list) panel.input_offset *= staged_bytes();
    cut_segments(has_amx(format_, request.optimisations));
    choose_blocks();
    if (on_amx_) traits_.remark = "AMX";
    staged_blocks_.resize(std::min(threads_.count(), tasks()));
    traits_.scratch_bytes = std::ssize(staged_blocks_) * thread_scratch_bytes_;
  }

  // Gives up, and returns false, if the format is octets and the weights are too large for those to pay.
  bool pack(const Parameters& parameters) {
    weights_ = AlignedMemory(column_bytes() * panels_.packed_columns);
    if (format_ == WordFormat::octets) return pack_octets(parameters);
    for (const Panel& panel : panels_.list) {
      if (is_f16(format_)) {
        pack_panel(parameters, panel, weights_of<Half>(panel));
      } else if (is_bf16(format_)) {
        pack_panel(parameters, panel, weights_of<BFloat16>(panel));
      } else if (format_ == WordFormat::pairs || format_ == WordFormat::dot_pairs) {
        pack_panel(parameters, panel, weights_of<std::int16_t>(panel));
      } else {
        pack_panel(parameters, panel, weights_of<std::int8_t>(panel));
      }
    }
    return true;
  }

  void set_input(float scale, int zero) override {
    staged_zero_ = as_staged(zero);
    constants_.set_input(scale, staged_zero_);
  }

  void run() override {
    std::ranges::fill(staged_blocks_, -1);
    for_each_with_scratch(
        threads_, tasks(), binding_.scratch, thread_scratch_bytes_, [&](Index task, std::byte* staged) {
          run_task(task / bands_, Range{0, std::ssize(panels_.list)}.piece(task % bands_, bands_), staged);
        });
  }

 private:
  int as_staged(int input) const { return input + (has_quads(format_) ? quad_offset() : 0); }
  Index staged_bytes() const { return input_word_bytes(format_) / word_depth(format_); }
  Index group_inputs() const { return in_.channels / conv_.groups; }
  Index column_bytes() const { return std::ssize(segments_) * segment_words_ * weight_word_bytes(format_); }
  Index image_blocks() const { return divide_up(out_.height, block_lines_); }
  Index tasks() const { return out_.batch * image_blocks() * bands_; }
  Index lines_read(Index lines) const { return (lines - 1) * conv_.window[0].stride + conv_.window[0].span(); }
  template <class Stored>
  Stored* weights_of(const Panel& panel) const {
    return reinterpret_cast<Stored*>(weights_.bytes() + panel.packed_column * column_bytes());
  }

  // A segment's last word may reach into the values after it, for which the weights are zero.
  void cut_segments(bool amx_allowed) {
    const auto& [down, across] = conv_.window;
    segment_taps_ = segment_taps(conv_);
    segment_words_ = divide_up(segment_taps_ * group_inputs(), word_depth(format_));
    for (Index tap = 0; tap < down.kernel * across.kernel; tap += segment_taps_) {
      segments_.push_back(tap / across.kernel * down.dilation * line_bytes_ +
                          tap % across.kernel * across.dilation * pixel_bytes_);
    }
    const Index amx_words = round_up(segment_words_, amx_steps(segment_words_));
    on_amx_ = amx_allowed && (amx_words == segment_words_ || !is_float(format_)) &&
              suits_amx(out_.height * out_.width, std::ssize(segments_), segment_words_);
    if (on_amx_) segment_words_ = amx_words;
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
    const Index overreach = on_amx_ ? amx_rows_->overreach() + amx_steps(segment_words_) * kWordBytes : kOctet;
    thread_scratch_bytes_ = round_up(lines_read(block_lines_) * line_bytes_ + overreach, kCacheLine);
  }

  // Writes a filter of [channel, tap] into one lane of a panel.
  template <class Stored, class Value>
  void place(const Panel& panel, Index lane, const Value* filter, Stored* first) const {
    const Index depth = word_depth(format_);
    const Index word_step = round_up(panel.width, vector_lanes()) * depth;
    const Index channels = group_inputs();
    const Index taps = std::ssize(segments_) * segment_taps_;
    for (Index segment = 0; segment < std::ssize(segments_); ++segment) {
      Stored* word = first + segment * segment_words_ * word_step + lane * depth;
      for (Index tap = segment * segment_taps_, within = 0; tap < (segment + 1) * segment_taps_; ++tap) {
        for (Index channel = 0; channel < channels; ++channel) {
          if constexpr (std::is_same_v<Value, float>) {
            word[within] = Stored::nearest(filter[channel * taps + tap]);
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

  template <class Stored>
  void pack_panel(const Parameters& parameters, const Panel& panel, Stored* to) {
    constexpr bool kIntegers = std::is_integral_v<Stored>;
    const Constant& weights = parameters.weights.value();
    std::vector<std::conditional_t<kIntegers, std::int16_t, float>> filter(weights.size() / conv_.channels);
    for (Index lane = 0, lanes = round_up(panel.width, vector_lanes()); lane < lanes; ++lane) {
      const Index channel = kIntegers ? paired_channel(lanes, lane) : lane;
      if (channel >= panel.width) continue;
      if constexpr (kIntegers) {
        read_quantized_weights(parameters, panel.column + channel, filter);
        constants_.set_compensation(panel.packed_column + lane, filter, staged_zero_);
      } else {
        weights.read((panel.column + channel) * std::ssize(filter), filter);
      }
      place(panel, lane, filter.data(), to);
    }
  }

  bool pack_octets(const Parameters& parameters) {
    const Index spare = spare_octets(std::ssize(segments_), segment_taps_ * group_inputs());
    if (spare < 0) return false;
    std::vector<Index> offsets;
    for (const Index segment : segments_) {
      for (Index word = 0; word < segment_words_; ++word) offsets.push_back(segment + word * kOctet);
    }
    Index extra = 0;
    for (const Panel& panel : panels_.list) {
      std::vector<std::int16_t> whole(column_bytes() * round_up(panel.width, vector_lanes()));
      pack_panel(parameters, panel, whole.data());
      extra_octets_.push_back(split_octets(whole, offsets, weights_of<std::int8_t>(panel)));
      extra += std::ssize(extra_octets_.back().offsets);
      // The panels so far speak for the rest, with a little allowance for a poor start.
      if (extra > spare * std::min(std::ssize(extra_octets_) + 1, std::ssize(panels_.list))) return false;
    }
    return true;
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

  void run_task(Index block, Range band, std::byte* staged) {
    const Index item = block / image_blocks();
    const Index first = block % image_blocks() * block_lines_;
    const Range lines{first, std::min(first + block_lines_, out_.height)};
    Index& staged_block = staged_blocks_[(staged - binding_.scratch.as<std::byte>()) / thread_scratch_bytes_];
    if (staged_block != block) stage(item, lines, staged);
    staged_block = block;
    const ExtraPostOps::Rows rows{(item * out_.height + first) * out_.width, lines.size() * out_.width};
    // Post-ops follow every few panels, while their outputs fill only a small part of L2.
    constexpr Index kLeastPanels = 4;
    const Index panel_outputs = rows.count * kWordTileVectors * vector_lanes();
    const Index step = has_post_ops() ? std::max(l2_floats() / 8 / panel_outputs, kLeastPanels) : band.size();
    for (Index i = band.begin; i < band.end; i += step) multiply(staged, rows, {i, std::min(i + step, band.end)});
  }

  void multiply(const std::byte* staged, const ExtraPostOps::Rows& rows, Range band) const {
    const WordPass pass{.format = format_,
                        .input = staged,
                        .origins = std::span(origins_).first(rows.count),
                        .segments = segments_,
                        .segment_words = segment_words_,
                        .panels = std::span(panels_.list).subspan(band.begin, band.size()),
                        .weights = weights_of<std::byte>(panels_.list[band.begin]),
                        .outputs = outputs_.from_row(rows.first),
                        .extra_octets = extra_octets_.empty() ? nullptr : &extra_octets_[band.begin]};
    amx_rows_ ? multiply_on_amx(pass, *amx_rows_) : multiply_words(pass);
    apply_post_ops(rows, columns_of(pass.panels));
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
  std::vector<Index> staged_blocks_;  // the one in each thread's scratch memory, which serves its other bands too

  Panels panels_;
  AlignedMemory weights_;
  std::vector<ExtraOctets> extra_octets_;
  OutputConstants constants_;
  Outputs outputs_{};
};

}  // namespace

WeightedKernelPtr prepare_direct(const Request& request) {
  const EquivalentConv equivalent = with_pixels_as_lines(as_convolution(request.problem));
  const auto try_format = [&](WordFormat format) -> WeightedKernelPtr {
    auto kernel = std::make_unique<DirectKernel>(request, equivalent, format);
    return kernel->pack(request.parameters) ? std::move(kernel) : nullptr;
  };
  const Index rows = element_count(request.problem.output) / equivalent.conv.channels;
  // Fewer rows are memory-bound, and would only have more weights to read.
  if (request.problem.precision == Precision::int8 && rows >= kWordTileRows && has_octets() &&
      !has_dot_products(request.optimisations)) {
    if (WeightedKernelPtr kernel = try_format(WordFormat::octets)) return kernel;
  }
  return try_format(choose_format(request, rows, segment_depth(equivalent)));
}

}  // namespace ridge::simd::quantized
