#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "support/numeric/tensor.h"

namespace CLI {
class App;
}

namespace ridge {

// A program or one of its subcommands. It hides CLI11, whose header is slow to compile.
class Command {
 public:
  using Action = std::function<int()>;  // returns the exit status

  Command(const std::string& name, const std::string& description);

  Command subcommand(const std::string& name, const std::string& description);

  // A name without dashes is a required positional argument. `value_name` is what --help shows for the value.
  void option(const std::string& name, const std::string& value_name, std::string& value, const std::string& help);
  void option(const std::string& name, const std::string& value_name, std::vector<std::string>& values,
              const std::string& help);
  // Leaves an option out of --help.
  void hide(const std::string& name);
  void make_optional(const std::string& name);
  // Lets an option with a list of values take every word up to the next option.
  void take_several(const std::string& name);
  // For a subcommand: the arguments after "--", as they are.
  void rest(std::vector<std::string>& values);
  void flag(const std::string& name, bool& value, const std::string& help);
  void footer(const std::string& text);
  void action(Action action);

  // Parses, runs the chosen action, and turns any exception into one line and an exit status.
  int run(const std::vector<std::string>& arguments);

 private:
  struct Program;
  Command(std::shared_ptr<Program> program, CLI::App* app);

  std::shared_ptr<Program> program_;
  CLI::App* app_;
};

// A whole number from 1 up to a limit, for the option `name`.
Index parse_count(const std::string& name, std::string_view text, Index limit = Index{1} << 20);

// A positive time, as "90", "90s", "20ms" or "1.5m".
double parse_seconds(const std::string& name, std::string_view text);

// A finite number that is not negative.
double parse_limit(const std::string& name, std::string_view text);

// "1,2,4", "1..4", or "1..32x2" for doubling, in any mix. Repeats are dropped.
std::vector<Index> parse_list(const std::string& name, std::string_view text, Index limit = Index{1} << 20);

// The distinct names in options that may each hold several, as "A,B".
std::vector<std::string> parse_names(const std::string& name, const std::vector<std::string>& texts);

}  // namespace ridge
