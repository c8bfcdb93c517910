#include "tools/survey/log.h"

#include <fmt/core.h>

#include "support/text.h"

namespace ridge::survey {

std::vector<Captured> SurveyLog::run_all(const std::vector<Words>& commands, double deadline,
                                         const Environment& environment) {
  std::vector<Captured> results = capture_programs(commands, deadline, environment);
  for (std::size_t i = 0; i < commands.size(); ++i) {
    text_ += '$' + assignments_text(environment);
    for (const std::string& word : commands[i]) text_ += ' ' + shell_word(word);
    const std::string failure = results[i].ending.failure();
    text_ += fmt::format("\n{}{}{}\n", results[i].out, results[i].err, failure.empty() ? "" : "It " + failure + ".\n");
  }
  return results;
}

std::string assignments_text(const Environment& environment) {
  std::string text;
  for (const auto& [name, value] : environment) text += fmt::format(" {}={}", name, shell_word(value));
  return text;
}

std::string failure_of(const Captured& result) {
  const std::string failure = result.ending.failure();
  const std::string_view said = split(trim(result.err), '\n').back();
  const bool explains = !failure.empty() && !said.empty() && !result.ending.timed_out();
  return explains ? fmt::format("{} ({})", failure, printable(said)) : failure;
}

Json json_printed_by(const Captured& result) {
  const std::string lines = '\n' + result.out;
  const std::size_t start = std::min(lines.find("\n{\n"), lines.find("\n[\n"));
  const Json json = Json::parse(lines.substr(std::min(start, lines.size())), nullptr, false);
  return json.is_discarded() ? Json() : json;
}

}  // namespace ridge::survey
