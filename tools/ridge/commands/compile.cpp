#include <algorithm>
#include <memory>

#include "support/cli/console.h"
#include "support/error.h"
#include "support/text.h"
#include "tools/compile/compiler.h"
#include "tools/ridge/commands/commands.h"
#include "tools/ridge/common/model_arguments.h"

namespace ridge {
namespace {

struct CompileOptions {
  ModelArguments model;
  compile::CompileRequest request;
  std::string output = "out";
  bool print = false;
  bool verbose = false;
  bool list = false;
};

// -c takes every word after it, and MODEL may be the last of them.
void find_model(CompileOptions& options) {
  std::vector<std::string>& settings = options.request.settings;
  const auto word = std::ranges::find_if(settings, [](const std::string& one) { return one.find('=') == one.npos; });
  if (!options.model.source.empty()) return;
  if (word == settings.end()) fail("MODEL is required; see --help");
  options.model.source = *word;
  settings.erase(word);
}

int compile_model(CompileOptions& options) {
  if (options.list) {
    fmt::print("{}", compile::describe_backends());
    return kExitFine;
  }
  find_model(options);
  if (options.output.empty()) fail("-o needs a value");
  const compile::Compiler compiler(options.request);
  const Model model = options.model.load(compiler.loading(options.model.options()));
  if (model.language != nullptr) fail("Ridge does not compile a language model");
  compile::Compiled done = compiler.compile(model.graph, options.model.model_name());
  if (!model.trained) done.mark_synthetic();
  if (options.verbose) fmt::print(stderr, "{}", done.plan);
  if (options.print) {
    compile::print_artifacts(done.artifacts);
    return kExitFine;
  }
  compile::write_artifacts(done.artifacts, options.output);
  if (!model.trained) note("the weights are synthetic");
  for (const compile::Artifact& artifact : done.artifacts) {
    if (options.verbose) fmt::print("{:>12}  {}\n", artifact.bytes.size(), artifact.name);
  }
  fmt::print("Wrote {} to {}. ROM: {} bytes. RAM: {} bytes.\n", counted(std::ssize(done.artifacts), "file"),
             printable(options.output), done.rom, done.ram);
  return kExitFine;
}

}  // namespace

void add_compile_command(Command& program) {
  Command command = program.subcommand("compile", "Turn a model into source code that runs without Ridge");
  const auto options = std::make_shared<CompileOptions>();
  compile::CompileRequest& request = options->request;
  options->model.add_source_to(command, "--format");
  command.make_optional("MODEL");
  command.option("--backend", "NAME", request.backend, "One of those below");
  command.option("--platform", "NAME", request.platform, "One of those below");
  command.option("-o,--output", "DIR|FILE.tar", options->output, "Where the files go");
  command.option("-f,--feature", "FEATURE", request.features, "One of those below; may be repeated");
  command.option("-c,--config", "KEY=VALUE", request.settings, "Set keys of the backend");
  command.take_several("--config");
  command.option("--records", "FILE", request.records, "The tuning records (default: tuning.json in the cache folder)");
  command.flag("-p,--print", options->print, "Print the files instead of writing them");
  command.flag("-v,--verbose", options->verbose, "Show the plan, and list the files");
  command.flag("--list", options->list, "Show the features, platforms and backends");
  command.footer(compile::describe_backends());
  command.action([options] { return compile_model(*options); });
}

}  // namespace ridge
