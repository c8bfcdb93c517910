#include "bench/engines/engine.h"
#include "bench/engines/installation.h"
#include "bench/engines/own_python.h"
#include "support/cli/console.h"
#include "support/cli/table.h"
#include "support/error.h"
#include "support/io/json_output.h"
#include "support/text.h"
#include "tools/ridge/commands/commands.h"

namespace ridge {
namespace {

std::string remark_on(const Engine& engine) {
  if (engine.framework == nullptr) return engine.available() ? "built in" : "not in this build";
  const Framework& framework = *engine.framework;
  if (engine.has_own_python()) return engine.available() ? "in your own Python" : "not in your own Python";
  if (!engine.available()) return "not installed";
  if (engine.version().value_or("").starts_with("own-")) return "your own build";
  return is_up_to_date(framework) ? "installed" : "installed; install it again for " + framework.version;
}

int list_engines(bool as_json) {
  std::vector<TableRow> rows = {{"name", "version", "format", "state"}};
  Json json = Json::array();
  std::string problems;
  for (const Engine& engine : engines()) {
    const std::string format = engine.framework != nullptr ? engine.framework->format : "any";
    rows.push_back({engine.name, printable(engine.version().value_or("-")), format, remark_on(engine)});
    json.push_back({{"name", engine.name},
                    {"framework", engine.framework != nullptr},
                    {"available", engine.available()},
                    {"version", or_null(engine.version())},
                    {"format", format}});
    if (!engine.has_own_python()) continue;
    json.back()["python"] = own_python(*engine.framework);
    if (engine.available()) continue;
    json.back()["reason"] = own_framework(*engine.framework).problem;
    problems += wrapped(own_framework(*engine.framework).problem, output_width());
  }
  as_json ? print_json(json) : fmt::print("{}{}", format_table(rows, "<"), problems);
  return kExitFine;
}

std::vector<const Framework*> choose_frameworks(const std::vector<std::string>& names) {
  std::vector<const Framework*> chosen;
  for (const std::string& name : parse_names("NAME", names)) {
    if (lower_case(name) == "all") {
      for (const Framework& framework : frameworks()) chosen.push_back(&framework);
      continue;
    }
    const Engine& engine = find_named(engines(), "engine", name);
    if (engine.framework == nullptr) fail("{} is not one to install: it is {}", engine.name, remark_on(engine));
    chosen.push_back(engine.framework);
  }
  return chosen;
}

// One that fails does not stop the others.
int install_engines(const std::vector<std::string>& names, bool force, const Path& project) {
  int status = kExitFine;
  const std::vector<const Framework*> chosen = choose_frameworks(names);
  if (!project.empty() && chosen.size() > 1) fail("--build is for one framework");
  for (const Framework* framework : chosen) {
    try {
      const bool needed = force || !project.empty() || !is_up_to_date(*framework);
      if (needed) install(*framework, project);
      fmt::print("{} {} is {}installed in {}\n", framework->name, installed_version(*framework).value_or(""),
                 needed ? "" : "already ", printable(prefix_of(*framework).string()));
      std::fflush(stdout);
      if (!own_python(*framework).empty())
        note(fmt::format("it is not used while {} is set", python_variable(*framework)));
    } catch (const std::runtime_error& error) {
      tell("error", fmt::format("{} is not installed: {}", framework->name, error.what()));
      status = kExitFinding;
    }
  }
  return status;
}

}  // namespace

void add_engines_command(Command& program) {
  struct Options {
    bool json = false;
    bool force = false;
    std::string project;
    std::vector<std::string> names;
  };
  const auto options = std::make_shared<Options>();
  Command command = program.subcommand("engines", "List the engines, or install frameworks");
  command.flag("--json", options->json, "Print JSON");
  command.footer(
      "RIDGE_PYTHON_NAME, such as RIDGE_PYTHON_NCNN, names a Python that has your own build of a framework.");
  command.action([options] { return list_engines(options->json); });

  Command installing =
      command.subcommand("install", "Put frameworks under the data folder, each at its pinned version");
  installing.option("NAME", "", options->names, "Frameworks, or all");
  installing.flag("--force", options->force, "Install afresh one that is already there");
  installing.option("--build", "DIR", options->project,
                    "For llamacpp: your own llama.cpp, which you have built in DIR/build");
  installing.footer("The data folder is RIDGE_DATA_DIR, by default 'ridge' in the XDG data folder.");
  installing.action([options] { return install_engines(options->names, options->force, options->project); });
}

}  // namespace ridge
