#include "models/zoo/zoo.h"
#include "support/cli/table.h"
#include "support/error.h"
#include "tools/ridge/commands/commands.h"

namespace ridge {

void add_models_command(Command& program) {
  program.subcommand("models", "List the networks in the zoo").action([] {
    std::vector<TableRow> rows = {{"name", "input", "MACs", "weights", "", "aliases"}};
    for (const ZooEntry& entry : zoo()) {
      const Graph graph = build_from_zoo(entry, {}).graph;
      rows.push_back({std::string(entry.name), size_text(graph), std::to_string(graph.macs()),
                      std::to_string(graph.weight_count()), std::string(entry.description),
                      std::string(entry.aliases)});
    }
    fmt::print("{}", format_table(rows, "<<>><<"));
    return kExitFine;
  });
}

}  // namespace ridge
