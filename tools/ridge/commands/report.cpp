#include "support/error.h"
#include "support/text.h"
#include "tools/report/writers.h"
#include "tools/ridge/commands/commands.h"

namespace ridge {
namespace {

struct Options {
  std::vector<std::string> files;
  std::string output = "report.html";
};

int write_report(const Options& options) {
  static const std::map<std::string, std::string (*)(const Results&)> writers = {
      {".html", write_page}, {".htm", write_page}, {".md", write_markdown}, {".csv", write_csv}, {".svg", write_chart}};
  const auto writer = writers.find(lower_case(Path(options.output).extension().string()));
  if (writer == writers.end()) fail("-o: '{}' must end in .html, .md, .csv or .svg", options.output);
  check_writable(options.output);
  const Results results(options.files);
  write_file(options.output, writer->second(results));
  fmt::print("{}\n", printable(answer_text(results, find_winners(results))));
  return kExitFine;
}

}  // namespace

void add_report_command(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.subcommand("report", "Make a page, tables or a chart of Google Benchmark JSON reports");
  command.option(
      "FILE", "", options->files,
      "Reports, and profiles from 'ridge profile --json'. Two reports are old and new; more go by their dates");
  command.option("-o,--output", "FILE", options->output, "Its extension chooses the format: .html, .md, .csv or .svg");
  command.action([options] { return write_report(*options); });
}

}  // namespace ridge
