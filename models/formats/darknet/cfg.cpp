#include "models/formats/darknet/cfg.h"

#include <cfloat>
#include <cmath>

#include "graphs/ir/builder.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::darknet {
namespace {

// Darknet drops white space wherever it is.
std::string content_of(std::string_view line) {
  std::string content;
  for (const std::string_view word : words(line.substr(0, line.find_first_of("#;")))) content += word;
  return content;
}

std::string full_name(const std::string& type) {
  static const std::map<std::string, std::string> short_names = {
      {"avg", "avgpool"}, {"conn", "connected"}, {"conv", "convolutional"}, {"local_avg", "local_avgpool"},
      {"max", "maxpool"}, {"network", "net"},    {"silence", "empty"},      {"soft", "softmax"}};
  return short_names.contains(type) ? short_names.at(type) : type;
}

double to_number(const std::string& key, std::string_view value) {
  const double number = parse_number<double>(value).value_or(NAN);
  if (!(std::abs(number) <= FLT_MAX)) fail("'{}' in {} is not a number", printable(value), key);
  return number;
}

Index to_integer(const std::string& key, std::string_view value) {
  const double number = to_number(key, value);
  if (number != std::floor(number) || std::abs(number) >= kMaxElements)
    fail("'{}' in {} is not a whole number under 2^31", value, key);
  return static_cast<Index>(number);
}

void add_line(std::vector<Section>& sections, const std::string& content, Index line) {
  if (sections.empty() && !starts_with_net(content)) fail("a Darknet .cfg file starts with [net]");
  if (content.starts_with('[') && content.ends_with(']')) {
    if (std::ssize(sections) >= kMaxLayers) fail("the network passes the limit of {} layers", kMaxLayers);
    sections.push_back({full_name(printable(content.substr(1, content.size() - 2))), line});
    return;
  }
  const std::size_t equals = content.find('=');
  if (equals == std::string::npos) fail("'{}' is neither [section] nor key=value", printable(content));
  sections.back().values.emplace(content.substr(0, equals), printable(content.substr(equals + 1)));
}

}  // namespace

std::string Section::text(const std::string& key, const std::string& fallback) const {
  return values.contains(key) ? values.at(key) : fallback;
}

Index Section::integer(const std::string& key, Index fallback) const {
  return values.contains(key) ? to_integer(key, values.at(key)) : fallback;
}

float Section::real(const std::string& key, float fallback) const {
  return values.contains(key) ? static_cast<float>(to_number(key, values.at(key))) : fallback;
}

Shape Section::integers(const std::string& key) const {
  if (!values.contains(key)) fail("it needs a line {}=", key);
  Shape list;
  for (const std::string_view item : split(values.at(key), ',')) list.push_back(to_integer(key, item));
  return list;
}

bool starts_with_net(std::string_view text) {
  for (const std::string_view line : split(without_byte_order_mark(text), '\n')) {
    const std::string content = content_of(line);
    if (!content.empty()) return content == "[net]" || content == "[network]";
  }
  return false;
}

std::vector<Section> read_cfg(const Path& path) {
  const std::string text = read_text(path);
  std::vector<Section> sections;
  Index number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    const std::string content = content_of(line);
    if (!content.empty())
      within(fmt::format("{}:{}", path.string(), number), [&] { add_line(sections, content, number); });
  }
  if (sections.size() < 2) fail("{}: the file has no layers", path.string());
  return sections;
}

}  // namespace ridge::darknet
