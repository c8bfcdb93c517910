#include "kernels/providers/onednn/faults.h"

#include <algorithm>
#include <span>
#include <string_view>

namespace ridge::onednn {
namespace {

Index widest_pad(const Slide& slide) { return std::max(slide.pad_before, slide.pad_after); }

bool has_window_in_padding(const Conv& conv, const Problem& problem) {
  for (const int axis : {0, 1}) {
    for (Index output = 0; output < problem.output[2 + axis]; ++output) {
      if (conv.window[axis].taps_within(output, {0, problem.inputs[0][2 + axis]}).size() == 0) return true;
    }
  }
  return false;
}

}  // namespace

// These faults were seen in int8, and bf16 shares the code for AMX.
bool is_risky_convolution(const Conv& conv, const Shape& input, const dnnl::primitive_desc_base& descriptor) {
  if (!kIsVersion2) return false;
  const std::string_view name = descriptor.impl_info_str();
  if (name.find("gemm_") != std::string_view::npos) {
    return std::ranges::any_of(conv.window, [](const Slide& slide) { return widest_pad(slide) >= slide.span(); });
  }
  if (name.find("amx") == std::string_view::npos) return false;
  if (name.starts_with("jit_1x1")) {
    constexpr Range kThreeTiles = {27, 49};
    const Shape output = conv.output_shape(std::span(&input, 1));
    return kThreeTiles.contains(output[2] * output[3]);
  }
  const auto is_plain = [](const Slide& slide, Index size) {
    return slide.span() <= size && widest_pad(slide) <= slide.kernel / 2;
  };
  return !is_plain(conv.window[0], input[2]) || !is_plain(conv.window[1], input[3]);
}

// The code for AVX-512 may divide a great depth among threads, and then mixes up the matrices of a batch.
bool is_risky_matmul(const MatMul& matmul, const Problem& problem, const dnnl::primitive_desc_base& descriptor) {
  constexpr Index kDividedDepth = 2048;
  const bool batched = element_count(problem.output) > problem.output.end()[-2] * problem.output.back();
  const bool divides = matmul.transposes_left && matmul.depth(problem.inputs) >= kDividedDepth;
  return kIsVersion2 && batched && divides && is_specialised(descriptor);
}

// The channels-last code crashes: in oneDNN 2 for AVX-512 on a window that lies wholly in padding, and in both versions
// for SSE4.1 on depthwise channels that do not fill a block.
bool needs_channels_first(const Conv& conv, const Problem& problem, const dnnl::primitive_desc_base& descriptor) {
  const std::string_view name = descriptor.impl_info_str();
  return (kIsVersion2 && name.starts_with("brg") && has_window_in_padding(conv, problem)) ||
         (name == "jit_dw:sse41" && conv.channels % channel_block(Layout::blocked8) != 0);
}

// Below AVX-512, in many depthwise layers. Windows three taps wide use another implementation.
bool mishandles_zero_point(const Conv& conv, const Problem& problem, const dnnl::primitive_desc_base& descriptor) {
  const Slide& across = conv.window[1];
  return kIsVersion2 && std::string_view(descriptor.impl_info_str()).starts_with("jit_uni") && conv.groups > 1 &&
         conv.is_depthwise(problem.inputs[0]) && problem.input_encoding(0).zero != 0 &&
         (across.kernel != 3 || across.dilation != 1 || across.stride > 2);
}

// It writes past the end with vectors wider than a block of channels, and crashes with narrower ones.
bool is_risky_binary(Layout layout) {
  const bool has_8_lanes = uses_isa(dnnl::cpu_isa::avx2) && !uses_isa(dnnl::cpu_isa::avx512_core);
  return kIsVersion2 && layout == Layout::blocked8 && !has_8_lanes;
}

}  // namespace ridge::onednn
