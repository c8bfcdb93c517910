#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "bench/context.h"
#include "bench/reports/document.h"
#include "support/console.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"
#include "tools/ridge/commands.h"

namespace ridge {
namespace {

struct MergeOptions {
  std::vector<std::string> files;
  std::string output;
};

struct Part {
  std::string file;
  Document document;
  std::string machine;
};

// The hosts of a CI matrix change, so it is the kind of CPU that makes shards one machine.
std::string machine_of(const Document& document) {
  for (const char* key : {kMachineKey, "cpu_model", "host_name"}) {
    if (document.fact(key).empty()) continue;
    const bool emulated = std::string_view(key) != kMachineKey && !document.fact(kEmulatorKey).empty();
    return safe_name(document.fact(key) + (emulated ? " emulated" : ""), "-.");
  }
  return "unknown";
}

// A row that both have timed; empty if there is none.
std::string shared_row(const Part& first, const Part& second) {
  if (&first == &second || first.machine != second.machine) return "";
  std::vector<std::string> shared;
  std::ranges::set_intersection(first.document.timed_rows(), second.document.timed_rows(), std::back_inserter(shared));
  return shared.empty() ? "" : shared[0];
}

// Hosts of one kind that timed the same rows are machines of their own.
void tell_twins_apart(std::vector<Part>& parts) {
  std::set<std::string> kinds;
  for (const Part& first : parts) {
    for (const Part& second : parts) {
      const std::string row = shared_row(first, second);
      if (row.empty()) continue;
      if (first.document.fact("host_name") == second.document.fact("host_name")) {
        fail("'{}' and '{}' both have {} from one machine; 'ridge compare' is for old and new", first.file, second.file,
             row);
      }
      kinds.insert(first.machine);
    }
  }
  for (Part& part : parts) {
    if (kinds.contains(part.machine)) part.machine = safe_name(part.document.fact("host_name"), "-.");
  }
}

Document join_parts(const std::vector<Part>& parts, const std::string& machine) {
  Document whole;
  std::vector<std::string> shards;
  for (const Part& part : parts) {
    if (part.machine != machine) continue;
    for (const char* key : {"commit", "build_type", "instruction_set"}) {
      if (whole.fact(key).empty() || whole.fact(key) == part.document.fact(key)) continue;
      warn(fmt::format("'{}' has the {} {}, and an earlier report {}", part.file, key, part.document.fact(key),
                       whole.fact(key)));
    }
    if (const std::string cause = part.document.fact("incomplete"); !cause.empty()) {
      warn(fmt::format("'{}' is incomplete: {}", part.file, cause));
    }
    const std::string listed = part.document.fact("shard");
    for (const std::string_view shard : split(listed, ',')) {
      if (!shard.empty()) shards.emplace_back(shard);
    }
    whole.append(part.document);
  }
  if (shards.empty()) return whole;
  whole.context["shard"] = fmt::format("{}", fmt::join(shards, ","));
  if (std::ssize(shards) < parse_number<Index>(split(shards[0], '/').back())) {
    warn(fmt::format("{} has only the shards {}", machine, whole.fact("shard")));
  } else {
    whole.context.erase("shard");
  }
  return whole;
}

int merge(const MergeOptions& options) {
  std::vector<Part> parts;
  for (const std::string& file : options.files) {
    const std::string text = read_text(file);
    for (const Document& document : within(file, [&] { return parse_documents(text); })) {
      parts.push_back({file, document, machine_of(document)});
    }
  }
  if (parts.empty()) fail("the reports hold no machine");
  tell_twins_apart(parts);
  std::vector<std::string> names;
  std::vector<Document> machines;
  for (const Part& part : parts) {
    if (std::ranges::count(names, part.machine) > 0) continue;
    names.push_back(part.machine);
    machines.push_back(join_parts(parts, part.machine));
  }
  for (std::size_t i = 0; machines.size() > 1 && i < machines.size(); ++i) machines[i].context[kMachineKey] = names[i];
  const std::string text = json_text(join_documents(machines)) + "\n";
  if (options.output.empty()) {
    fmt::print("{}", text);
  } else {
    write_file(options.output, text);
  }
  return kExitFine;
}

}  // namespace

void add_merge_command(Command& program) {
  const auto options = std::make_shared<MergeOptions>();
  Command command = program.subcommand("merge", "Join the reports of shards or of machines into one");
  command.option("FILE", "", options->files, "Google Benchmark JSON reports");
  command.option("-o,--output", "FILE", options->output, "Where it goes (default: standard output)");
  command.action([options] { return merge(*options); });
}

}  // namespace ridge
