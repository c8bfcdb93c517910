#include "kernels/core/descriptor.h"

#include <algorithm>
#include <map>

#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

// benchdnn's padding for a descriptor that gives the output's size but no padding.
Index implied_padding(const Slide& slide, Index input, Index output) {
  return std::max(((output - 1) * slide.stride + slide.span() - input) / 2, Index{0});
}

// The entries of one axis, by their first letter. A default, or what follows from the rest, is left out.
std::map<char, Index> axis_entries(Slide slide, Index input, Index output) {
  std::map<char, Index> entries = {{'i', input}, {'k', slide.kernel}};
  slide.pad_after = slide.pad_before;
  const bool symmetric = input + 2 * slide.pad_before >= slide.span() && slide.output_size(input) == output;
  if (!symmetric) entries['o'] = output;
  if (slide.stride != 1) entries['s'] = slide.stride;
  if (slide.pad_before != (symmetric ? 0 : implied_padding(slide, input, output))) entries['p'] = slide.pad_before;
  if (slide.dilation != 1) entries['d'] = slide.dilation - 1;
  return entries;
}

// `output_channels` stands between the input's size and the output's.
std::string window_entries(const Window& window, const Problem& problem, const std::string& output_channels) {
  const auto height = axis_entries(window[0], problem.inputs[0][2], problem.output[2]);
  const auto width = axis_entries(window[1], problem.inputs[0][3], problem.output[3]);
  std::string text = fmt::format("ic{}", problem.inputs[0][1]);
  for (const char letter : std::string_view("iokspd")) {
    if (letter == 'o') text += output_channels;
    if (height.contains(letter)) text += fmt::format("{}h{}", letter, height.at(letter));
    if (width != height && width.contains(letter)) text += fmt::format("{}w{}", letter, width.at(letter));
  }
  return text;
}

// The letters and numbers of a descriptor. Each is taken once, so that a stray one can be named.
class Entries {
 public:
  explicit Entries(std::string_view text) {
    while (!text.empty()) {
      text.remove_prefix(std::min(text.find_first_not_of('_'), text.size()));
      const std::string_view key = text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
      const std::string_view rest = text.substr(key.size());
      const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
      // A name runs from its `n` to the end; GEMM's `n` is followed by a number.
      const bool is_name = key.starts_with('n') && (key.size() > 1 || digits.empty() || has("ic"));
      if (text.empty() || is_name) break;
      const std::optional<Index> value = parse_number<Index>(digits);
      if (key.empty() || !value) fail("expected letters and a number at '{}'", text);
      if (*value > kMaxElements) fail("{} is too large", key);
      if (!values_.emplace(key, *value).second) fail("{} is given twice", key);
      text = rest.substr(digits.size());
    }
  }

  bool has(const std::string& key) const { return values_.contains(key); }

  std::optional<Index> take(const std::string& key) {
    const auto entry = values_.extract(key);
    return entry ? std::optional(entry.mapped()) : std::nullopt;
  }

  Index need(const std::string& key) {
    const std::optional<Index> value = take(key);
    if (!value) fail("{} is missing", key);
    return *value;
  }

  void refuse_rest() const {
    if (!values_.empty()) fail("'{}' is not an entry that Ridge knows here", values_.begin()->first);
  }

 private:
  std::map<std::string, Index> values_;
};

struct Axis {
  Index input;
  Slide slide;
};

// An axis with no entry of its own is the same as the other.
std::optional<Axis> take_axis(Entries& entries, char axis) {
  const auto key = [axis](char letter) { return std::string{letter, axis}; };
  if (std::ranges::none_of(std::string_view("iokspd"), [&](char letter) { return entries.has(key(letter)); })) {
    return std::nullopt;
  }
  const Index input = entries.need(key('i'));
  Slide slide{entries.need(key('k')), entries.take(key('s')).value_or(1), entries.take(key('d')).value_or(0) + 1};
  slide.check();
  const std::optional<Index> output = entries.take(key('o'));
  slide.pad_before = entries.take(key('p')).value_or(output ? implied_padding(slide, input, *output) : 0);
  slide.pad_after = slide.pad_before;
  if (output) {
    slide.pad_after = std::max((*output - 1) * slide.stride + slide.span() - input - slide.pad_before, Index{0});
    if (slide.output_size(input) != *output) fail("o{}{} does not follow from the other sizes", axis, *output);
  }
  return Axis{input, slide};
}

// `key` gives the positions at the end of the last window that an average does not count.
Index take_overhang(Entries& entries, const std::string& key, const Axis& axis) {
  const Index uncounted = entries.take(key).value_or(0);
  if (uncounted == 0) return 0;
  const Index overhang = uncounted + axis.slide.unused_positions(axis.input);
  if (overhang > axis.slide.pad_after) fail("{} is more than the padding", key);
  return overhang;
}

Problem take_problem(Entries& entries, std::optional<Pool> pool) {
  const auto problem = [](const Op& op, const Shape& input) {
    check_shape(input);
    return make_problem(op, {input});
  };
  if (!pool && entries.has("m")) return problem(Gemm{entries.need("n")}, {entries.need("m"), entries.need("k")});
  const Index channels = entries.need("ic");
  const std::optional<Axis> height = take_axis(entries, 'h');
  const std::optional<Axis> width = take_axis(entries, 'w');
  if (!height && !width) fail("ih is missing");
  const Axis down = height.value_or(Axis{1});  // benchdnn reads a width alone as a 1-D problem
  const Axis across = width.value_or(down);
  const Shape input = {1, channels, down.input, across.input};
  if (!pool) return problem(Conv{entries.need("oc"), {down.slide, across.slide}, entries.take("g").value_or(1)}, input);
  pool->window = {down.slide, across.slide};
  pool->overhang = {take_overhang(entries, "uh", down), take_overhang(entries, "uw", across)};
  return problem(*pool, input);
}

}  // namespace

bool has_descriptor(const Problem& problem) {
  const Op& op = problem.op;
  return std::holds_alternative<Conv>(op) || std::holds_alternative<Gemm>(op) || std::holds_alternative<Pool>(op);
}

std::string descriptor_text(const Problem& problem) {
  const Shape& input = problem.inputs[0];
  if (const auto* gemm = std::get_if<Gemm>(&problem.op)) {
    return fmt::format("m{}n{}k{}", element_count(input) / input.back(), gemm->columns, input.back());
  }
  if (const auto* conv = std::get_if<Conv>(&problem.op)) {
    return (conv->groups > 1 ? fmt::format("g{}", conv->groups) : "") +
           window_entries(conv->window, problem, fmt::format("oc{}", conv->channels));
  }
  const auto& pool = std::get<Pool>(problem.op);
  std::string text = window_entries(pool.window, problem, "");
  if (!pool.divides_by_padding(input)) return (pool.kind == Pool::max ? "max_" : "avg_") + text;
  for (const int axis : {0, 1}) {
    const Index uncounted = pool.overhang[axis] - pool.window[axis].unused_positions(input[2 + axis]);
    if (uncounted > 0) text += fmt::format("u{}{}", "hw"[axis], uncounted);
  }
  return "avg_p_" + text;
}

Problem Descriptor::with_batch(Index count) const {
  Shape input = item.inputs[0];
  input[0] *= count;
  check_shape(input);
  return make_problem(item.op, {input});
}

Descriptor parse_descriptor(std::string_view text) {
  return within(fmt::format("descriptor '{}'", text), [&] {
    const std::string lower = lower_case(trim(text));
    std::string_view rest = lower;
    const auto take_prefix = [&](std::string_view prefix) {
      const bool found = rest.starts_with(prefix);
      if (found) rest.remove_prefix(prefix.size());
      return found;
    };
    std::optional<Pool> pool;
    if (take_prefix("max_")) {
      pool = Pool{Pool::max};
    } else if (take_prefix("avg_")) {
      pool = Pool{.kind = Pool::average, .count_padding = take_prefix("p_")};
    }
    Entries entries(rest);
    Descriptor descriptor{take_problem(entries, pool), entries.take("mb").value_or(1)};
    entries.refuse_rest();
    descriptor.with_batch(descriptor.batch);
    return descriptor;
  });
}

std::vector<Descriptor> read_descriptors(const Path& path) {
  const std::string text = read_text(path);
  std::vector<Descriptor> descriptors;
  Index number = 0;
  for (const std::string_view whole_line : split(text, '\n')) {
    ++number;
    const std::string_view line = whole_line.substr(0, whole_line.find('#'));
    bool in_name = false;  // a quoted name may hold spaces
    for (const std::string_view word : words(line)) {
      if (!in_name) {
        descriptors.push_back(
            within(fmt::format("{}:{}", path.string(), number), [&] { return parse_descriptor(word); }));
      }
      if (std::ranges::count(word, '"') % 2 == 1) in_name = !in_name;
    }
  }
  if (descriptors.empty()) fail("'{}' holds no descriptor", path.string());
  return descriptors;
}

}  // namespace ridge
