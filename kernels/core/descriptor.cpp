#include "kernels/core/descriptor.h"

#include <algorithm>
#include <cctype>
#include <functional>
#include <utility>

#include "kernels/core/descriptor_entries.h"
#include "kernels/core/descriptor_images.h"
#include "kernels/core/descriptor_matrices.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

template <class Operator>
concept HasSpelling = requires(const Operator& op, const Problem& problem) {
  spelling(op, problem);
};

template <class... Operators>
bool is_any_of(const Op& op) {
  return (std::holds_alternative<Operators>(op) || ...);
}

// Makes a problem from the entries of a descriptor.
using EntryReader = std::function<Problem(Entries&)>;

// Removes what comes before the entries: a prefix, and any dimensions.
EntryReader take_family(std::string_view& text) {
  const auto pool_of = [](const Pool& pool) { return [pool](Entries& entries) { return take_pool(entries, pool); }; };
  const auto known = [](const Problem& problem) { return [problem](Entries& /*entries*/) { return problem; }; };
  if (take_prefix(text, "max_")) return pool_of({Pool::max});
  if (take_prefix(text, "avg_")) return pool_of({.kind = Pool::average, .count_padding = take_prefix(text, "p_")});
  if (take_prefix(text, "deconv_")) return take_deconv;
  if (take_prefix(text, "group_")) return take_group_norm;
  if (take_prefix(text, "layer_")) return known(layer_norm_problem(take_dimensions(text)));
  if (take_prefix(text, "rms_")) return known(rms_norm_problem(take_dimensions(text)));
  if (take_prefix(text, "softmax_")) {
    return [input = take_dimensions(text)](Entries& entries) { return take_softmax(entries, input); };
  }
  if (!text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) != 0) return known(take_matmul(text));
  return [](Entries& entries) {
    if (entries.has("m")) return take_gemm(entries);
    return entries.has("h") || entries.has("q") ? take_attention(entries) : take_conv(entries);
  };
}

}  // namespace

bool has_descriptor(const Problem& problem) {
  return std::visit([]<class Operator>(const Operator&) { return HasSpelling<Operator>; }, problem.op);
}

std::string_view family_name(const Problem& problem) {
  return is_any_of<LayerNorm, Normalize, RmsNorm, GroupNorm>(problem.op) ? "norm" : op_name(problem.op);
}

std::string descriptor_text(const Problem& problem) {
  const auto spell = [&]<class Operator>([[maybe_unused]] const Operator& op) -> std::string {
    if constexpr (HasSpelling<Operator>) return spelling(op, problem);
    fail<std::logic_error>("{} has no descriptor", problem.text());
  };
  return std::visit(spell, problem.op);
}

Problem Descriptor::with_batch(Index count) const {
  std::vector<Shape> inputs = item.inputs;
  for (Shape& input : inputs) {
    if (!std::holds_alternative<MatMul>(item.op)) {
      input[0] *= count;
    } else if (count != 1) {
      input.insert(input.begin(), count);
    }
    if (!is_any_of<MatMul, Attention>(item.op)) break;  // all items share a norm's scale and shift
  }
  return checked_problem(item.op, std::move(inputs));
}

Descriptor descriptor_of(const Problem& layer) {
  Descriptor descriptor = parse_descriptor(descriptor_text(layer));
  descriptor.batch = element_count(layer.output) / element_count(descriptor.item.output);
  return descriptor;
}

Descriptor parse_descriptor(std::string_view text) {
  return within(fmt::format("descriptor '{}'", text), [&] {
    const std::string lower = lower_case(trim(text));
    std::string_view rest = std::string_view(lower).substr(0, lower.find("n\""));  // less a quoted name
    const EntryReader read = take_family(rest);
    Entries entries(rest);
    Descriptor descriptor{read(entries), entries.take("mb").value_or(1)};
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
