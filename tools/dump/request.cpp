#include "tools/dump/request.h"

#include <algorithm>

#include "graphs/execution/step.h"
#include "support/cli/console.h"
#include "support/io/json_input.h"
#include "support/io/json_output.h"
#include "support/text.h"

namespace ridge {
namespace {

std::string one_of(std::string_view kind, std::string_view given, const std::vector<std::string>& known) {
  std::string word = lower_case(trim(given));
  if (std::ranges::count(known, word) == 0) fail_unknown(kind, given, known);
  return word;
}

// With its keys in lower case, and a warning for any that is not known.
Json settings_in(const Json& object, std::string_view place, const std::vector<std::string>& known) {
  if (!object.is_object()) fail("{} must be an object", place);
  Json settings = Json::object();
  for (const auto& item : object.items()) {
    const std::string key = lower_case(item.key());
    if (settings.contains(key)) fail("{} has '{}' twice", place, key);
    if (!known.empty() && std::ranges::count(known, key) == 0) {
      warn(fmt::format("'{}' in {} is ignored; the nearest known key is '{}'", item.key(), place,
                       nearest_name(key, known)));
    }
    settings[key] = item.value();
  }
  return settings;
}

std::string text_at(const Json& settings, const std::string& key, const std::string& usual) {
  const Json value = settings.value(key, Json(usual));
  if (!value.is_string() && !value.is_number_integer()) fail("'{}' must be a string", key);
  return value.is_string() ? value.get<std::string>() : value.dump();
}

Json list_at(const Json& settings, const std::string& key) {
  Json list = settings.value(key, Json::array());
  if (!list.is_array()) fail("'{}' must be a list", key);
  return list;
}

// "0|3-5"
std::vector<std::array<Index, 2>> parse_steps(std::string_view text) {
  std::vector<std::array<Index, 2>> steps;
  if (trim(text).empty()) return steps;
  for (const std::string_view span : split(text, '|')) {
    const std::vector<std::string_view> ends = split(span, '-');
    const std::optional<Index> first = parse_number<Index>(trim(ends.front()));
    const std::optional<Index> last = parse_number<Index>(trim(ends.back()));
    if (ends.size() > 2 || !first || !last || *first > *last) fail("dump_step: '{}' is not of the form 0|3-5", text);
    steps.push_back({*first, *last});
  }
  return steps;
}

std::optional<DumpRequest> interpret_config(const Json& file, const std::string& model_name) {
  const Json top = settings_in(file, "the file", {});
  if (!top.contains("dump")) fail("it has no 'dump' object");
  const Json dump =
      settings_in(top["dump"], "'dump'", {"dump_path", "dump_mode", "dump_list", "dump_step", "dump_data"});
  DumpRequest request{.folder = text_at(dump, "dump_path", DumpRequest().folder), .all_layers = false};
  request.set_mode(text_at(dump, "dump_mode", "output"));
  request.steps = parse_steps(text_at(dump, "dump_step", ""));
  request.statistics = one_of("dump_data", text_at(dump, "dump_data", "tensor"), {"tensor", "stats"}) == "stats";
  for (const Json& given : list_at(dump, "dump_list")) {
    const Json entry = settings_in(given, "an entry of 'dump_list'", {"model_name", "layer"});
    const Json layers = list_at(entry, "layer");
    if (!std::ranges::all_of(layers, &Json::is_string)) fail("'layer' must be a list of names");
    if (lower_case(dump_name(text_at(entry, "model_name", model_name))) != lower_case(dump_name(model_name))) continue;
    request.all_layers = request.all_layers || layers.empty();
    request.layers.insert(request.layers.end(), layers.begin(), layers.end());
  }
  if (request.all_layers || !request.layers.empty()) return request;
  warn(fmt::format("nothing is dumped: no entry of 'dump_list' matches the model '{}'", model_name));
  return std::nullopt;
}

}  // namespace

void DumpRequest::set_mode(std::string_view mode) {
  const std::string chosen = one_of("dump mode", mode, {"input", "output", "all"});
  inputs = chosen != "output";
  outputs = chosen != "input";
}

bool DumpRequest::wants(Index run) const {
  return steps.empty() ||
         std::ranges::any_of(steps, [&](const auto& span) { return span[0] <= run && run <= span[1]; });
}

std::optional<DumpRequest> read_dump_config(const Path& file, const std::string& model_name) {
  const std::string text = read_text(file);
  return within(file.string(), [&] {
    try {
      return interpret_config(parse_shallow_json<Json>(text), model_name);
    } catch (const Json::exception& error) {
      fail("it is not valid JSON: {}", error.what());
    }
  });
}

std::string dump_name(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return letter <= ' ' || letter == '.' || letter == '/' || letter == '\\'; },
      '_');
  return name;
}

}  // namespace ridge
