// Eigen has no convolution outside its unsupported modules, so this does im2col a block at a time, then a GEMM. Eigen
// cannot keep weights packed between calls, so its packing is part of the measured time.
#include <algorithm>

#include "kernels/providers/eigen/kernels.h"
#include "support/system/memory.h"

namespace ridge::eigen {
namespace {

constexpr Index kMaxGatheredFloats = Index{1} << 20;

class GemmKernel : public Kernel {
 public:
  GemmKernel(const Request& request, const Conv& conv, const Shape& input, Layout layout)
      : threads_(request.threads),
        conv_(conv),
        in_(input),
        out_(conv.output_shape(std::span(&input, 1))),
        epilogue_(request.problem.basic_epilogue()),
        depth_(element_count(conv.weight_shape(input)) / conv.channels),
        gathers_(conv.window != Window{}),
        bias_(request.parameters.bias_values()),
        weights_(depth_ * conv.channels * kFloatBytes) {
    // Threads divide the longer side of the result.
    const Index group_width = conv.channels / conv.groups;
    const Index block_rows =
        gathers_ ? std::clamp(kMaxGatheredFloats / depth_, Index{1}, kMaxBlockSide) : kMaxBlockSide;
    row_blocks_ = divide_up(out_.pixels(), block_rows);
    column_blocks_ = divide_up(group_width, kMaxBlockSide);
    if (out_.pixels() >= group_width) {
      row_blocks_ = std::min(round_up(row_blocks_, threads_.count()), out_.pixels());
    } else {
      column_blocks_ = std::min(round_up(column_blocks_, threads_.count()), group_width);
    }
    gathered_floats_ = gathers_ ? round_up(divide_up(out_.pixels(), row_blocks_) * depth_, kCacheLine) : 0;

    traits_ = uniform_traits(gathers_ ? "im2col_gemm" : "gemm", request.problem, layout);
    traits_.strided = true;
    traits_.scratch_bytes = threads_.count() * gathered_floats_ * kFloatBytes;
    if (epilogue_.residual) traits_.in_place = 1;
    const Constant filters = request.parameters.weights.value().reshaped(conv.weight_shape(input)).channels_last();
    filters.read(0, std::span(weights_.floats(), filters.size()));
  }

  void run() override {
    const Range blocks{0, row_blocks_ * conv_.groups * column_blocks_};
    threads_.for_each(threads_.count(), [&](Index thread) {
      const Range own = blocks.piece(thread, threads_.count());
      float* gathered = binding_.scratch.floats() + thread * gathered_floats_;
      for (Index block = own.begin; block < own.end; ++block) multiply_block(block, gathered);
    });
  }

 private:
  Matrix part(const Buffer& buffer, Index channels, Range rows, Range columns) const {
    const Index stride = traits_.output == Layout::channels_first ? channels : buffer.pixel_stride;
    return {buffer.floats() + rows.begin * stride + columns.begin, rows.size(), columns.size(), stride};
  }

  Matrix gather(Range rows, Range channels, float* gathered) const {
    const auto& [down, across] = conv_.window;
    const Buffer& input = binding_.inputs[0];
    const bool taps_adjacent = across.dilation == 1 && input.pixel_stride == channels.size();
    for (Index pixel = rows.begin; pixel < rows.end; ++pixel) {
      const Index x = pixel % out_.width;
      const Index y = pixel / out_.width % out_.height;
      const Index top = pixel / out_.width / out_.height * in_.height;
      const Range lines = down.taps_within(y, {0, in_.height});
      const Range taps = across.taps_within(x, {0, in_.width});
      float* window = gathered + (pixel - rows.begin) * depth_;
      if (lines.size() < down.kernel || taps.size() < across.kernel) std::fill_n(window, depth_, 0.0F);
      const Index run = taps_adjacent ? taps.size() : 1;
      for (Index ky = lines.begin; ky < lines.end; ++ky) {
        for (Index kx = taps.begin; kx < taps.end; kx += run) {
          const Index source = (top + down.source(y, ky)) * in_.width + across.source(x, kx);
          std::copy_n(input.floats() + source * input.pixel_stride + channels.begin, run * channels.size(),
                      window + (ky * across.kernel + kx) * channels.size());
        }
      }
    }
    return {gathered, rows.size(), depth_, depth_};
  }

  void multiply_block(Index block, float* gathered) const {
    const Index group = block / column_blocks_ % conv_.groups;
    const Range rows = Range{0, out_.pixels()}.piece(block / column_blocks_ / conv_.groups, row_blocks_);
    const Range channels = Range{0, in_.channels}.piece(group, conv_.groups);
    const Range columns =
        Range{0, out_.channels}.piece(group, conv_.groups).piece(block % column_blocks_, column_blocks_);

    const Matrix left =
        gathers_ ? gather(rows, channels, gathered) : part(binding_.inputs[0], in_.channels, rows, channels);
    const Matrix right{weights_.floats() + columns.begin * depth_, columns.size(), depth_, depth_};
    const Matrix residual = epilogue_.residual ? part(binding_.inputs[1], out_.channels, rows, columns) : Matrix{};
    const Matrix result = part(binding_.output, out_.channels, rows, columns);
    routines().start_rows(&bias_[columns.begin], residual, result);
    routines().add_matmul({left}, {right, true}, result);
    activate(epilogue_.activation, result);
  }

  const Threads& threads_;
  Conv conv_;
  ImageShape in_;
  ImageShape out_;
  BasicEpilogue epilogue_;
  Index depth_;
  bool gathers_;
  std::vector<float> bias_;
  AlignedMemory weights_;
  Index row_blocks_;
  Index column_blocks_;
  Index gathered_floats_;
};

}  // namespace

KernelPtr prepare_gemm(const Request& request) {
  const EquivalentConv equivalent = as_convolution(request.problem);
  return std::make_unique<GemmKernel>(request, equivalent.conv, equivalent.input, equivalent.layout);
}

}  // namespace ridge::eigen
