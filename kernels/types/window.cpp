#include "kernels/types/window.h"

#include "support/error.h"

namespace ridge {

void Slide::check() const {
  constexpr Index kLimit = Index{1} << 20;
  if (std::min({kernel, stride, dilation}) < 1 || std::min(pad_before, pad_after) < 0 ||
      std::max({kernel, stride, dilation, pad_before, pad_after}) > kLimit) {
    fail("kernel {}, stride {}, dilation {} and padding ({}, {}) are not a valid window", kernel, stride, dilation,
         pad_before, pad_after);
  }
}

Index Slide::output_size(Index input) const {
  check();
  const Index padded = pad_before + input + pad_after;
  if (padded < span()) fail("the input is too small: a window of {} does not fit in {}", span(), padded);
  return (padded - span()) / stride + 1;
}

Index Slide::unused_positions(Index input) const { return input + pad_after - source(output_size(input) - 1) - span(); }

Slide Slide::padded_same(Index input, bool odd_after) const {
  Slide padded{kernel, stride, dilation};
  padded.check();
  const Index total = std::max((divide_up(input, stride) - 1) * stride + span() - input, Index{0});
  padded.pad_before = odd_after ? total / 2 : total - total / 2;
  padded.pad_after = total - padded.pad_before;
  return padded;
}

Slide Slide::padded_to_ceiling(Index input) const {
  check();
  const Index room = pad_before + input + pad_after - span();
  const Index last = divide_up(std::max(room, Index{0}), stride);
  Slide padded = *this;
  if (room > -stride && source(last) < input) padded.pad_after += last * stride - room;
  return padded;
}

std::string window_text(const Window& window) {
  const auto& [y, x] = window;
  std::string text = fmt::format("kernel={}x{}", y.kernel, x.kernel);
  if (y.stride * x.stride > 1) text += fmt::format(" stride={}x{}", y.stride, x.stride);
  if (y.dilation * x.dilation > 1) text += fmt::format(" dilation={}x{}", y.dilation, x.dilation);
  if (y.pad_before + y.pad_after + x.pad_before + x.pad_after > 0) {
    text += fmt::format(" pad={},{}x{},{}", y.pad_before, y.pad_after, x.pad_before, x.pad_after);
  }
  return text;
}

}  // namespace ridge
