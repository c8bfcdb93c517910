#include "support/cli/command.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "support/cli/console.h"
#include "support/error.h"
#include "support/io/input_guard.h"
#include "support/text.h"
#include "support/version.h"

namespace ridge {
namespace {

constexpr std::size_t kMaxListLength = 4096;

void set_up(CLI::App& app) {
  app.set_version_flag("--version", fmt::format("ridge {} ({})", build_info().version, build_info().commit));
  app.allow_extras();  // refuse_extras has a better message
}

void refuse_extras(const CLI::App& app) {
  if (app.remaining_size() == 0) return;
  const std::string extra = app.remaining().front();
  std::vector<std::string> known;
  if (extra.starts_with('-')) {
    for (const CLI::Option* option : app.get_options()) {
      if (option->nonpositional() && !option->get_group().empty()) known.push_back(option->get_name());
    }
    fail_unknown("option", split(extra, '=').front(), known);
  }
  for (const CLI::App* subcommand : app.get_subcommands({})) known.push_back(subcommand->get_name());
  if (known.empty()) fail("unexpected argument '{}'; see --help", extra);
  fail_unknown("command", extra, known);
}

// CLI11 would take the next argument as the value of "--name=".
void refuse_empty_values(const std::vector<std::string>& arguments) {
  for (const std::string& argument : arguments) {
    if (argument.starts_with("--") && argument.find('=') == argument.size() - 1) fail("{} needs a value", argument);
  }
}

template <class Value>
void append_new(std::vector<Value>& values, const Value& value) {
  if (std::ranges::find(values, value) == values.end()) values.push_back(value);
}

}  // namespace

struct Command::Program {
  int run(const std::vector<std::string>& arguments);

  CLI::App app;
  std::map<const CLI::App*, Action> actions;
  std::map<const CLI::App*, std::vector<std::string>*> rests;
};

Command::Command(const std::string& name, const std::string& description)
    : program_(std::make_shared<Program>()), app_(&program_->app) {
  app_->name(name)->description(description)->require_subcommand(0, 1);
  app_->get_formatter()->column_width(34);
  set_up(*app_);
}

Command::Command(std::shared_ptr<Program> program, CLI::App* app) : program_(std::move(program)), app_(app) {}

Command Command::subcommand(const std::string& name, const std::string& description) {
  CLI::App* app = app_->add_subcommand(name, description);
  set_up(*app);
  return {program_, app};
}

void Command::option(const std::string& name, const std::string& value_name, std::string& value,
                     const std::string& help) {
  app_->add_option(name, value, help)->type_name(value_name)->required(!name.starts_with('-'))->default_str(value);
}

void Command::option(const std::string& name, const std::string& value_name, std::vector<std::string>& values,
                     const std::string& help) {
  const bool positional = !name.starts_with('-');
  app_->add_option(name, values, help)->type_name(value_name)->required(positional)->allow_extra_args(positional);
}

void Command::hide(const std::string& name) { app_->get_option(name)->group(""); }

void Command::make_optional(const std::string& name) { app_->get_option(name)->required(false); }

void Command::take_several(const std::string& name) { app_->get_option(name)->allow_extra_args(); }

void Command::rest(std::vector<std::string>& values) { program_->rests[app_] = &values; }

void Command::flag(const std::string& name, bool& value, const std::string& help) { app_->add_flag(name, value, help); }

void Command::footer(const std::string& text) { app_->footer(text); }

void Command::action(Action action) { program_->actions[app_] = std::move(action); }

int Command::Program::run(const std::vector<std::string>& arguments) {
  const auto complain = [](std::string_view message) { tell("error", message); };
  try {
    // CLI11 would split or unquote some of them.
    auto own_end = arguments.end();
    for (const auto& [command, rest] : rests) {
      if (arguments.empty() || arguments[0] != command->get_name()) continue;
      own_end = std::ranges::find(arguments, "--");
      if (own_end != arguments.end()) rest->assign(own_end + 1, arguments.end());
    }
    refuse_empty_values({arguments.begin(), own_end});
    app.parse(std::vector<std::string>(std::make_reverse_iterator(own_end), arguments.rend()));
    const CLI::App* chosen = &app;
    for (refuse_extras(*chosen); !chosen->get_subcommands().empty(); refuse_extras(*chosen)) {
      chosen = chosen->get_subcommands().front();
    }
    if (!actions.contains(chosen)) fail("a command is needed; see --help");
    const int status = actions.at(chosen)();
    clear_progress();
    return status;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    complain(fmt::format("{}; see --help", error.what()));
  } catch (const InputError& error) {
    complain(error.what());
  } catch (const OutputIsInput& error) {
    complain(error.what());
  } catch (const Unsupported& error) {
    complain(error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    complain(fmt::format("'{}': {}", error.path1().string(), error.code().message()));
  } catch (const std::bad_alloc&) {
    complain("out of memory");
  } catch (const std::exception& error) {
    if (std::ferror(stdout) == 0) complain(error.what());
    return kExitFinding;
  }
  return kExitBadInput;
}

int Command::run(const std::vector<std::string>& arguments) {
  const int status = program_->run(arguments);
  // A write that failed earlier has left nothing to flush.
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
  tell("error", "cannot write to standard output");
  return kExitBadInput;
}

Index parse_count(const std::string& name, std::string_view text, Index limit) {
  const Index count = parse_number<Index>(trim(text)).value_or(0);
  if (count < 1 || count > limit) fail("{}: '{}' is not a whole number from 1 to {}", name, text, limit);
  return count;
}

double parse_limit(const std::string& name, std::string_view text) {
  const double limit = parse_number<double>(trim(text)).value_or(-1);
  if (!(limit >= 0 && std::isfinite(limit))) fail("{}: '{}' is not a number from 0 up", name, text);
  return limit;
}

double parse_seconds(const std::string& name, std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 5> kUnits = {
      {{"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"", 1}}};
  const std::string time = lower_case(trim(text));
  const auto [unit, scale] = *std::ranges::find_if(kUnits, [&](const auto& one) { return time.ends_with(one.first); });
  const double number = parse_number<double>(trim(time.substr(0, time.size() - unit.size()))).value_or(0);
  if (!std::isfinite(number) || number <= 0) fail("{}: '{}' is not a number of seconds", name, text);
  return scale * number;
}

std::vector<Index> parse_list(const std::string& name, std::string_view text, Index limit) {
  const std::string place = fmt::format("{}={} (a list is 1,2,4 or 1..4 or 1..32x2)", name, text);
  const std::string lower = lower_case(text);
  std::vector<Index> list;
  for (const std::string_view item : split(lower, ',')) {
    const std::size_t dots = item.find("..");
    const std::string_view end = dots == std::string_view::npos ? item : item.substr(dots + 2);
    const std::size_t times = end.find('x');
    const bool geometric = times != std::string_view::npos;
    const Index first = parse_count(place, item.substr(0, dots), limit);
    const Index last = parse_count(place, end.substr(0, times), limit);
    const Index factor = geometric ? parse_count(place, end.substr(times + 1)) : 0;
    if (last < first) fail("{}: the range runs backwards", place);
    if (factor == 1) fail("{}: the factor must be 2 or more", place);
    for (Index value = first; value <= last; value = geometric ? value * factor : value + 1) {
      append_new(list, value);
      if (list.size() > kMaxListLength) fail("{}: more than {} values", place, kMaxListLength);
    }
  }
  return list;
}

std::vector<std::string> parse_names(const std::string& name, const std::vector<std::string>& texts) {
  std::vector<std::string> names;
  for (const std::string& text : texts) {
    for (const std::string_view item : split(text, ',')) {
      if (trim(item).empty()) fail("{}={} has an empty item", name, text);
      append_new(names, std::string(trim(item)));
    }
  }
  return names;
}

}  // namespace ridge
