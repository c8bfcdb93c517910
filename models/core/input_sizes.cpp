#include "models/core/input_sizes.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "support/cli/command.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

std::pair<std::string, std::string_view> split_setting(std::string_view option, std::string_view text,
                                                       std::string_view form) {
  const std::size_t equals = text.rfind('=');
  if (equals == 0 || equals == std::string_view::npos) fail("{}: '{}' is not {}", option, text, form);
  return {std::string(text.substr(0, equals)), text.substr(equals + 1)};
}

// Some converters call every open dimension so, whatever its size.
bool names_nothing(const std::string& dim) {
  static const std::set<std::string> kNames = {"?", "*", "-1", "none", "unk", "unknown", "dynamic"};
  return kNames.contains(lower_case(dim));
}

bool is_expression(std::string_view dim) { return dim.find_first_of("+*") != std::string_view::npos; }

bool names_the_batch(const std::string& dim) {
  const std::string lower = lower_case(dim);
  return !is_expression(dim) && (lower == "b" || lower.find("batch") != std::string::npos);
}

// The factors of each term of a sum.
std::vector<std::vector<std::string>> terms_of(std::string_view expression) {
  std::vector<std::vector<std::string>> terms;
  for (const std::string_view term : split(expression, '+')) {
    terms.emplace_back();
    for (const std::string_view factor : split(term, '*')) terms.back().emplace_back(trim(factor));
  }
  return terms;
}

bool follows_from(const std::string& dim, const std::set<std::string>& others) {
  const auto is_known = [&](const std::string& factor) {
    return others.contains(factor) || parse_number<Index>(factor).has_value();
  };
  return is_expression(dim) &&
         std::ranges::all_of(terms_of(dim), [&](const auto& term) { return std::ranges::all_of(term, is_known); });
}

template <class Test>
std::optional<Index> axis_named(const ModelInput& input, const Test& test) {
  const auto found = std::ranges::find_if(input.dim_names, test);
  return found != input.dim_names.end() ? std::optional<Index>(found - input.dim_names.begin()) : std::nullopt;
}

Index height_axis(const ModelInput& input) { return input.channels_last ? 1 : 2; }

}  // namespace

std::pair<std::string, std::vector<Index>> parse_dim(std::string_view text) {
  const auto [name, list] = split_setting("--dim", text, "NAME=LIST, such as seq=128");
  return {name, parse_list("--dim=" + name, list, kMaxElements)};
}

std::pair<std::string, Shape> parse_input_shape(std::string_view text) {
  const auto [name, sizes] = split_setting("--input-shape", text, "NAME=AxBxC, such as input_ids=1x128");
  const std::string lower = lower_case(sizes);
  Shape shape;
  for (const std::string_view size : split(lower, 'x')) {
    shape.push_back(parse_count("--input-shape", size, kMaxElements));
  }
  return {name, shape};
}

Shape InputResolver::resolve(const std::string& name, Shape declared, bool channels_last,
                             std::vector<std::string> dim_names) {
  return resolve_all({{name, std::move(declared), channels_last, std::move(dim_names)}})[0].shape;
}

std::vector<ModelInput> InputResolver::resolve_all(std::vector<ModelInput> inputs) {
  std::vector<Sizing> all;
  all.reserve(inputs.size());
  for (ModelInput& input : inputs) all.push_back(with_given_shape(std::move(input)));
  size_batch(all);
  for (Sizing& input : all) {
    for (const Index side : {0, 1}) {
      const Index axis = height_axis(input) + side;
      if (sizes_.image && input.sizes.size() == 4 && input.sizes[axis] == 0) {
        set_size(input, axis, (*sizes_.image)[side]);
      }
    }
  }
  for (Sizing& input : all) size_the_rest(input);
  bool is_complete = true;
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (Index axis = 0; axis < std::ssize(all[i].sizes); ++axis) fill_size(all[i], axis);
    is_complete = is_complete && std::ranges::count(all[i].sizes, 0) == 0;
    inputs[i] = {all[i].name, all[i].sizes, all[i].channels_last, all[i].dim_names, all[i].batch_axis};
  }
  if (!is_complete) fail_for_missing_sizes(all);
  return inputs;
}

InputResolver::Sizing InputResolver::with_given_shape(ModelInput input) {
  Shape given;
  if (sizes_.named.contains(input.name)) {
    given = sizes_.named.at(input.name);
  } else if (unnamed_taken_ < sizes_.in_order.size()) {
    given = sizes_.in_order[unnamed_taken_++];
  }
  if (!given.empty() && given.size() + 1 == input.shape.size()) given.insert(given.begin(), 1);
  if (!given.empty() && given.size() != input.shape.size()) {
    input.shape.resize(given.size());
    input.dim_names.clear();
    input.batch_axis.reset();
  }
  const std::size_t rank = input.shape.size();
  input.dim_names.resize(rank);
  std::ranges::replace_if(input.dim_names, names_nothing, std::string());
  Sizing sizing{std::move(input), Shape(rank)};
  for (Index axis = 0; axis < std::ssize(given); ++axis) {
    if (given[axis] < 1) fail("the shape {} that is given for '{}' is empty", shape_text(given), sizing.name);
    set_size(sizing, axis, given[axis]);
  }
  return sizing;
}

// Finds the input that the others take the batch from, if there is one.
void InputResolver::find_batch(std::vector<Sizing>& inputs) {
  auto lead = std::ranges::find_if(inputs, [](const Sizing& input) { return input.batch_axis.has_value(); });
  if (lead == inputs.end()) {
    std::set<Index> firsts;
    for (const Sizing& input : inputs) {
      if (input.shape.size() >= 2) firsts.insert(input.shape[0]);
    }
    const bool has_open = firsts.contains(0);
    lead = std::ranges::find_if(inputs, [&](const Sizing& input) {
      return input.shape.size() >= 2 && (has_open ? input.shape[0] <= 1 : firsts.size() == 1);
    });
    if (lead == inputs.end()) {
      if (firsts.empty() || batch_ == 1 || firsts.contains(batch_)) return;
      fail("its inputs share no axis for --batch to set; give their shapes with --input-shape=NAME=AxBxC");
    }
  }
  const Index axis = lead->batch_axis.value_or(0);
  fill_size(*lead, axis, batch_);
  lead->batch_axis = axis;
  batch_ = lead->sizes[axis];
  declared_batch_ = lead->shape[axis];
  batch_name_ = lead->dim_names[axis];
}

void InputResolver::size_batch(std::vector<Sizing>& inputs) {
  std::set<std::string> inner_names;  // as the first axis of a mask of [seq, seq] has
  for (Sizing& input : inputs) {
    if (const std::optional<Index> named = axis_named(input, names_the_batch)) input.batch_axis = named;
    for (Index axis = 0; axis < std::ssize(input.shape); ++axis) {
      if (axis != input.batch_axis.value_or(0)) inner_names.insert(input.dim_names[axis]);
    }
  }
  if (!declared_batch_) find_batch(inputs);
  if (!declared_batch_) return;
  const Index declared = *declared_batch_;
  const auto is_batch = [&](const std::string& dim) { return !dim.empty() && dim == batch_name_; };
  for (Sizing& input : inputs) {
    const std::optional<Index> known = input.batch_axis ? input.batch_axis : axis_named(input, is_batch);
    if (!known && input.shape.size() < 2) continue;
    const Index axis = known.value_or(0);
    const Index size = input.shape[axis];
    const std::string& dim = input.dim_names[axis];
    const bool has_batch = dim.empty() ? size < 1 || size == declared || (size == 1 && batch_name_.empty())
                                       : known || !(is_expression(dim) || inner_names.contains(dim));
    input.batch_axis = has_batch ? std::optional(axis) : std::nullopt;
    if (has_batch) fill_size(input, axis, batch_);
  }
}

void InputResolver::size_the_rest(Sizing& input) {
  Shape usual = input.shape;
  if (usual.size() == 4) {
    const auto is_open = [&](Index axis) { return usual[axis] == 0 && size_of(input.dim_names[axis]) == 0; };
    const Index height = height_axis(input);
    if (sizes_.image_if_open && (is_open(height) || is_open(height + 1))) {
      std::ranges::copy(*sizes_.image_if_open, usual.begin() + height);
    }
    if (Index& channels = usual[input.channels_last ? 3 : 1]; channels == 0) channels = 3;
  }
  for (Index axis = 0; axis < std::ssize(usual); ++axis) fill_size(input, axis, usual[axis]);
}

void InputResolver::fail_for_missing_sizes(const std::vector<Sizing>& inputs) {
  constexpr Index kUsualSide = 224;
  constexpr Index kUsualLength = 128;
  std::set<std::string> names;
  for (const Sizing& input : inputs) names.insert(input.dim_names.begin(), input.dim_names.end());
  const auto mentions = [](const std::string& dim, std::string_view word) {
    return lower_case(dim).find(word) != std::string::npos;
  };
  const bool has_past = std::ranges::any_of(names, [&](const std::string& dim) { return mentions(dim, "past"); });
  std::string first;
  std::vector<std::string> flags;
  std::set<std::string> listed;
  bool only_images = true;
  for (const Sizing& input : inputs) {
    const Index open = std::ranges::count(input.sizes, 0);
    if (open == 0) continue;
    if (first.empty()) first = input.name;
    const Index height = height_axis(input);
    const bool is_image = input.sizes.size() == 4 && open == 2 && input.sizes[height] + input.sizes[height + 1] == 0;
    only_images = only_images && is_image;
    Shape example = input.sizes;
    std::ranges::replace(example, 0, is_image ? kUsualSide : kUsualLength);
    for (std::size_t axis = 0; axis < example.size(); ++axis) {
      const std::string& dim = input.dim_names[axis];
      if (input.sizes[axis] != 0 || follows_from(dim, names)) continue;
      if (!listed.insert(dim.empty() ? "=" + input.name : dim).second) continue;
      // A decoder's mask covers its past and its new tokens.
      if (has_past && mentions(dim, "total")) example[axis] = 2 * kUsualLength;
      flags.push_back(dim.empty() ? fmt::format("--input-shape={}={}", shell_word(input.name), fmt::join(example, "x"))
                                  : fmt::format("--dim={}={}", shell_word(dim), example[axis]));
    }
  }
  if (flags.empty()) flags.push_back(fmt::format("--input-shape={}=AxBxC", shell_word(first)));
  fail("the file gives no size for input '{}'; set one with {}{}", first, only_images ? "--shape=224x224 or " : "",
       fmt::join(flags, " "));
}

Index InputResolver::size_of(const std::string& dim) {
  if (dim.empty()) return 0;
  if (dims_.contains(dim)) return dims_.at(dim);
  if (!sizes_.dims.contains(dim)) return 0;
  sources_[dim] = "--dim";
  return dims_[dim] = sizes_.dims.at(dim);
}

Index InputResolver::size_of_expression(std::string_view dim) {
  Index sum = 0;
  for (const std::vector<std::string>& term : terms_of(dim)) {
    Index product = 1;
    for (const std::string& factor : term) {
      const Index size = parse_number<Index>(factor).value_or(size_of(factor));
      if (size < 1 || size > kMaxElements / product) return 0;
      product *= size;
    }
    sum += product;
  }
  return sum;
}

// Within one input a name may have two sizes, as where a file calls both sides of an image "size".
void InputResolver::set_size(Sizing& input, Index axis, Index size) {
  input.sizes[axis] = size;
  const std::string& dim = input.dim_names[axis];
  if (dim.empty()) return;
  const std::string source = fmt::format("input '{}'", input.name);
  if (const Index known = size_of(dim); known == 0) {
    dims_[dim] = size;
    sources_[dim] = source;
  } else if (known != size && sources_.at(dim) != source) {
    fail("the dimension '{}' is {} in {}, and {} in {}", dim, known, sources_.at(dim), size, source);
  }
}

void InputResolver::fill_size(Sizing& input, Index axis, Index fallback) {
  if (input.sizes[axis] != 0) return;
  const std::string& dim = input.dim_names[axis];
  Index size = size_of(dim);
  if (size == 0 && is_expression(dim)) size = size_of_expression(dim);
  if (size == 0) size = fallback;
  if (size != 0) set_size(input, axis, size);
}

}  // namespace ridge
