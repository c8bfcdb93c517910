#include "bench/harness/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "bench/harness/startup.h"
#include "support/text.h"

namespace ridge {

Arguments::Arguments(int argc, char** argv) : flags{argv[0]} {
  const auto [given, shown] = start_program(argc, argv);
  whole = shown;
  for (std::size_t i = 1; i < given.size(); ++i) {
    std::string argument = given[i];
    if (!argument.starts_with("--benchmark_") && !argument.starts_with("--v=")) {
      own.push_back(argument);
      continue;
    }
    // Google Benchmark takes only --name=value.
    const bool value_follows = i + 1 < given.size() && !given[i + 1].starts_with('-');
    if (argument.find('=') == std::string::npos && value_follows) argument += "=" + given[++i];
    flags.push_back(argument);
  }
}

std::string Arguments::flag(const std::string& name) const {
  const std::string prefix = "--" + name + "=";
  for (auto given = flags.rbegin(); given != flags.rend(); ++given) {
    if (given->starts_with(prefix)) return given->substr(prefix.size());
  }
  const char* value = std::getenv(upper_case(name).c_str());
  return value != nullptr ? value : "";
}

bool Arguments::only_lists() const {
  const std::string value = flag("benchmark_list_tests");
  return value == "true" || value == "1" || std::ranges::count(flags, "--benchmark_list_tests") > 0;
}

std::vector<std::string> Arguments::without(const std::vector<std::string>& options) const {
  const auto is_named = [&](const std::string& word) { return std::ranges::count(options, split(word, '=')[0]) > 0; };
  std::vector<std::string> rest;
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (!is_named(own[i])) {
      rest.push_back(own[i]);
    } else if (own[i].find('=') == std::string::npos) {
      ++i;
    }
  }
  std::remove_copy_if(flags.begin() + 1, flags.end(), std::back_inserter(rest), is_named);
  return rest;
}

std::string Arguments::text() const { return fmt::format("{}", fmt::join(whole, " ")); }

}  // namespace ridge
