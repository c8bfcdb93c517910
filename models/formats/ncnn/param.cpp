#include "models/formats/ncnn/param.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "graphs/ir/builder.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::ncnn {
namespace {

constexpr int kArrayBase = -23300;  // "-233NN=count,values" is array NN
constexpr int kIds = 32;
constexpr int kFirstHint = 30;  // shape hints and feature masks change no result

Index parse_size(std::string_view word, std::string_view what) {
  const Index size = parse_number<Index>(word).value_or(-1);
  if (size < 0) fail("'{}' is not a number of {}", word, what);
  return size;
}

Index to_integer(double value, int id) {
  if (value != std::floor(value) || std::abs(value) > 0x1p40) fail("setting {} is {}, not a whole number", id, value);
  return static_cast<Index>(value);
}

float to_real(double value) {
  return static_cast<float>(std::abs(value) > 0x1p128 ? std::copysign(HUGE_VAL, value) : value);
}

bool is_text(std::string_view value) {
  if (value.empty() || parse_number<double>(split(value, ',')[0])) return false;
  return value[0] == '"' || std::isalpha(static_cast<unsigned char>(value[0])) != 0;
}

ParamLayer parse_layer(const std::vector<std::string_view>& fields, Index line) {
  if (fields.size() < 4) fail("a layer needs a type, a name and two counts of blobs");
  const Index inputs = parse_size(fields[2], "inputs");
  const Index outputs = parse_size(fields[3], "outputs");
  const Index rest = std::ssize(fields) - 4;
  if (inputs > rest || outputs > rest - inputs)
    fail("the line ends before its {} inputs and {} outputs", inputs, outputs);
  const auto blobs = fields.begin() + 4;
  ParamLayer layer{{std::string(fields[0]),
                    std::string(fields[1]),
                    {blobs, blobs + inputs},
                    {blobs + inputs, blobs + inputs + outputs}},
                   line};
  std::for_each(blobs + inputs + outputs, fields.end(), [&](std::string_view entry) { layer.settings.parse(entry); });
  return layer;
}

}  // namespace

void Settings::parse(std::string_view entry) {
  const std::size_t equals = entry.find('=');
  const int key = parse_number<int>(entry.substr(0, equals)).value_or(kIds);
  const int id = key <= kArrayBase ? -(key - kArrayBase) : key;
  if (equals == std::string_view::npos || id < 0 || id >= kIds)
    fail("'{}' is not a setting of the form id=value", entry);

  std::string_view list = entry.substr(equals + 1);
  if (is_text(list)) {
    texts_[id] = list.starts_with('"') ? split(list, '"')[1] : list;
    unread_.insert(id);
    return;
  }
  const bool is_array = key <= kArrayBase || list.find(',') != std::string_view::npos;
  if (list.ends_with(',')) list.remove_suffix(1);
  std::vector<double> values;
  for (const std::string_view item : split(list, ',')) {
    const std::optional<double> value = parse_number<double>(item);
    if (!value) fail("'{}' in setting {} is not a number", item, id);
    values.push_back(*value);
  }
  if (key <= kArrayBase) {
    const double declared = values.front();
    values.erase(values.begin());
    if (declared != static_cast<double>(values.size())) {
      fail("array {} declares {} values and has {}", id, declared, values.size());
    }
  }
  if (id < kFirstHint && std::ranges::any_of(values, [](double value) { return value != 0; })) unread_.insert(id);
  numbers_[id] = {std::move(values), is_array};
}

const Settings::Numbers& Settings::take(int id) {
  if (texts_.contains(id)) fail("'{}' in setting {} is not a number", texts_.at(id), id);
  unread_.erase(id);
  return numbers_[id];
}

// ncnn would read a list as 0, though it may be a number with a decimal comma.
std::optional<double> Settings::number(int id) {
  const auto& [values, is_array] = take(id);
  if (is_array) {
    fail("its setting {}={} is a list, and must be one number, with a point for any decimals", id,
         fmt::join(values, ","));
  }
  return values.empty() ? std::nullopt : std::optional(values[0]);
}

Index Settings::integer(int id, Index fallback) {
  const std::optional<double> value = number(id);
  return value ? to_integer(*value, id) : fallback;
}

float Settings::real(int id, float fallback) { return to_real(number(id).value_or(fallback)); }

std::vector<Index> Settings::integers(int id) {
  std::vector<Index> values;
  for (const double value : take(id).values) values.push_back(to_integer(value, id));
  return values;
}

std::vector<float> Settings::reals(int id) {
  std::vector<float> values;
  for (const double value : take(id).values) values.push_back(to_real(value));
  return values;
}

std::string Settings::text(int id) {
  if (!texts_.contains(id)) return "";
  unread_.erase(id);
  return texts_.at(id);
}

void Settings::ignore(std::initializer_list<int> ids) {
  for (const int id : ids) unread_.erase(id);
}

void Settings::refuse_unread() const {
  if (unread_.empty()) return;
  const int id = *unread_.begin();
  if (texts_.contains(id)) fail("its setting {}={} is not supported", id, texts_.at(id));
  fail("its setting {}={} is not supported", id, fmt::join(numbers_.at(id).values, ","));
}

Param read_param(const Path& path) {
  const std::string text = read_text(path);
  std::vector<ParamLayer> layers;
  bool has_magic = false;
  std::optional<Index> declared;
  Index number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    const std::vector<std::string_view> fields = words(line);
    if (fields.empty()) continue;
    if (std::ssize(layers) == declared) {
      return {std::move(layers),
              {fmt::format("the file declares {} layers, so it is not read from line {} on, as in ncnn", *declared,
                           number)}};
    }
    within(fmt::format("{}:{}", path.string(), number), [&] {
      if (!has_magic) {
        has_magic = fields.size() == 1 && fields[0] == kMagic;
        if (!has_magic) fail("an ncnn .param file starts with the line {}", kMagic);
      } else if (!declared) {
        if (fields.size() != 2) fail("expected the numbers of layers and of blobs");
        declared = parse_size(fields[0], "layers");
        if (*declared > kMaxLayers) fail("{} layers pass the limit of {}", *declared, kMaxLayers);
      } else {
        layers.push_back(parse_layer(fields, number));
      }
    });
  }
  if (std::ssize(layers) != declared) {
    fail("{}: the file is cut short after {} layers{}", path.string(), layers.size(),
         declared ? fmt::format(" of {}", *declared) : "");
  }
  return {std::move(layers)};
}

}  // namespace ridge::ncnn
