#include "kernels/core/descriptor_images.h"

#include <algorithm>
#include <map>
#include <span>

#include "support/error.h"

namespace ridge {
namespace {

// One axis of a convolution or a pooling, or if it is `transposed` of a Deconv.
struct Axis {
  bool transposed = false;
  Slide slide;
  Index input = 1;
  Index output = 1;

  // The padding at both ends together, if the last window is to end with it.
  Index total_padding() const {
    return ((transposed ? input : output) - 1) * slide.stride + slide.span() - (transposed ? output : input);
  }
  // benchdnn's padding for a descriptor that gives the output's size but no padding.
  Index implied_padding() const { return std::max(total_padding() / 2, Index{0}); }
  // Whether the output's size follows from the same padding at each end.
  bool is_symmetric() const {
    const Index unused = 2 * slide.pad_before - total_padding();
    return Range{0, transposed ? 1 : slide.stride}.contains(unused);
  }
};

// The entries of one axis, by their first letter. A default, or what follows from the rest, is left out.
std::map<char, Index> axis_entries(const Axis& axis) {
  const Slide& slide = axis.slide;
  std::map<char, Index> entries = {{'i', axis.input}, {'k', slide.kernel}};
  if (!axis.is_symmetric()) entries['o'] = axis.output;
  if (slide.stride != 1) entries['s'] = slide.stride;
  if (slide.pad_before != (axis.is_symmetric() ? 0 : axis.implied_padding())) entries['p'] = slide.pad_before;
  if (slide.dilation != 1) entries['d'] = slide.dilation - 1;
  return entries;
}

// `output_channels` stands between the input's size and the output's.
std::string window_entries(const Window& window, const Problem& problem, const std::string& output_channels) {
  const bool transposed = std::holds_alternative<Deconv>(problem.op);
  const auto height = axis_entries({transposed, window[0], problem.inputs[0][2], problem.output[2]});
  const auto width = axis_entries({transposed, window[1], problem.inputs[0][3], problem.output[3]});
  std::string text = fmt::format("ic{}", problem.inputs[0][1]);
  for (const char letter : std::string_view("iokspd")) {
    if (letter == 'o') text += output_channels;
    if (height.contains(letter)) text += fmt::format("{}h{}", letter, height.at(letter));
    if (width != height && width.contains(letter)) text += fmt::format("{}w{}", letter, width.at(letter));
  }
  return text;
}

std::optional<Axis> take_axis(Entries& entries, char name, bool transposed) {
  const auto key = [name](char letter) { return std::string{letter, name}; };
  if (std::ranges::none_of(std::string_view("iokspd"), [&](char letter) { return entries.has(key(letter)); })) {
    return std::nullopt;
  }
  Axis axis{.transposed = transposed, .input = entries.need(key('i'))};
  Slide& slide = axis.slide;
  slide = {entries.need(key('k')), entries.take(key('s')).value_or(1), entries.take(key('d')).value_or(0) + 1};
  slide.check();
  const std::optional<Index> output = entries.take(key('o'));
  if (!output) {
    slide.pad_before = slide.pad_after = entries.take(key('p')).value_or(0);
    return axis;
  }
  axis.output = *output;
  slide.pad_before = entries.take(key('p')).value_or(axis.implied_padding());
  slide.pad_after = axis.total_padding() - slide.pad_before;
  if (transposed) return axis;  // its padding may be negative, for extra outputs
  slide.pad_after = std::max(slide.pad_after, Index{0});
  if (slide.output_size(axis.input) != *output) fail("o{}{} does not follow from the other sizes", name, *output);
  return axis;
}

// An input image, and the window on it.
struct Sliding {
  Shape input;
  Window window;
};

// A width with no entry of its own is the same as the height.
Sliding take_sliding(Entries& entries, bool transposed = false) {
  const Index channels = entries.need("ic");
  const std::optional<Axis> height = take_axis(entries, 'h', transposed);
  const std::optional<Axis> width = take_axis(entries, 'w', transposed);
  if (!height && !width) fail("ih is missing");
  const Axis down = height.value_or(Axis());  // benchdnn reads a width alone as a 1-D problem
  const Axis across = width.value_or(down);
  return {{1, channels, down.input, across.input}, {down.slide, across.slide}};
}

// `key` gives the positions at the end of the last window that an average does not count.
Index take_overhang(Entries& entries, const std::string& key, const Slide& slide, Index input) {
  const Index uncounted = entries.take(key).value_or(0);
  if (uncounted == 0) return 0;
  const Index overhang = uncounted + slide.unused_positions(input);
  if (overhang > slide.pad_after) fail("{} is more than the padding", key);
  return overhang;
}

}  // namespace

std::string spelling(const Conv& conv, const Problem& problem) {
  return (conv.groups > 1 ? fmt::format("g{}", conv.groups) : "") +
         window_entries(conv.window, problem, fmt::format("oc{}", conv.channels));
}

std::string spelling(const Deconv& deconv, const Problem& problem) {
  return "deconv_" + spelling(Conv{deconv.channels, deconv.window, deconv.groups}, problem);
}

std::string spelling(const Pool& pool, const Problem& problem) {
  const Shape& input = problem.inputs[0];
  std::string text = window_entries(pool.window, problem, "");
  if (!pool.divides_by_padding(input)) return (pool.kind == Pool::max ? "max_" : "avg_") + text;
  for (const int axis : {0, 1}) {
    const Index uncounted = pool.overhang[axis] - pool.window[axis].unused_positions(input[2 + axis]);
    if (uncounted > 0) text += fmt::format("u{}{}", "hw"[axis], uncounted);
  }
  return "avg_p_" + text;
}

// An input that is no image is one line of pixels.
std::string spelling(const GroupNorm& norm, const Problem& problem) {
  const Shape& input = problem.inputs[0];
  const Index height = input.size() == 4 ? input[2] : 1;
  const Index width = element_count(std::span(input).subspan(2)) / height;
  return fmt::format("group_g{}ic{}ih{}{}", norm.groups, input[1], height,
                     width != height ? fmt::format("iw{}", width) : "");
}

Problem take_conv(Entries& entries) {
  const auto [input, window] = take_sliding(entries);
  return checked_problem(Conv{entries.need("oc"), window, entries.take("g").value_or(1)}, {input});
}

Problem take_deconv(Entries& entries) {
  const auto [input, window] = take_sliding(entries, true);
  Deconv deconv{entries.need("oc"), window, entries.take("g").value_or(1)};
  for (const int axis : {0, 1}) {
    deconv.extra[axis] = std::max(-window[axis].pad_after, Index{0});
    deconv.window[axis].pad_after += deconv.extra[axis];
  }
  return checked_problem(deconv, {input});
}

Problem take_pool(Entries& entries, Pool pool) {
  const auto [input, window] = take_sliding(entries);
  pool.window = window;
  pool.overhang = {take_overhang(entries, "uh", window[0], input[2]),
                   take_overhang(entries, "uw", window[1], input[3])};
  return checked_problem(pool, {input});
}

Problem take_group_norm(Entries& entries) {
  const Index channels = entries.need("ic");
  const Index height = entries.need("ih");
  const Shape each = {1, channels, 1, 1};
  return checked_problem(GroupNorm{entries.need("g")},
                         {{1, channels, height, entries.take("iw").value_or(height)}, each, each});
}

}  // namespace ridge
