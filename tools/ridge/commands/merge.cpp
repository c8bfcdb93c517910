#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "bench/reports/context.h"
#include "bench/reports/stored_fingerprints.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/io/files.h"
#include "support/text.h"
#include "tools/ridge/commands/commands.h"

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
    if (document.context_value(key).empty()) continue;
    const bool emulated = std::string_view(key) != kMachineKey && !document.context_value(kEmulatorKey).empty();
    return safe_name(document.context_value(key) + (emulated ? " emulated" : ""), "-.");
  }
  return "unknown";
}

// Hosts with the same kind of CPU that timed the same rows count as separate machines.
void separate_identical_hosts(std::vector<Part>& parts) {
  std::map<std::pair<std::string, std::string>, std::map<std::string, const Part*>> hosts;  // by machine and row
  std::set<std::string> kinds;
  for (const Part& part : parts) {
    const std::string host = part.document.context_value("host_name");
    for (const std::string& row : part.document.timed_rows()) {
      auto& timers = hosts[{part.machine, row}];
      if (const auto [first, added] = timers.emplace(host, &part); !added) {
        fail("'{}' and '{}' both have {} from one machine; 'ridge compare' is for old and new", first->second->file,
             part.file, row);
      }
      if (timers.size() > 1) kinds.insert(part.machine);
    }
  }
  for (Part& part : parts) {
    if (kinds.contains(part.machine)) part.machine = safe_name(part.document.context_value("host_name"), "-.");
  }
}

// Models and inputs must be the same in the whole report. Shards of one machine must also share everything else.
void check_fingerprints(const std::vector<Part>& parts) {
  std::map<std::pair<std::string, std::string>, std::pair<std::string, const Part*>> firsts;  // by machine and key
  for (const Part& part : parts) {
    const bool is_shard = !part.document.context_value("shard").empty();
    for (const auto& [key, digest] : fingerprints_in(part.document)) {
      const bool is_shared = is_same_on_every_machine(key);
      if (!is_shared && !is_shard) continue;
      const auto& first = firsts.try_emplace({is_shared ? "" : part.machine, key}, digest, &part).first->second;
      if (first.first == digest) continue;
      fail("'{}' and '{}' differ in {} (the fingerprints are {} and {}), so they cannot be one report",
           first.second->file, part.file, fingerprint_subject(key), first.first, digest);
    }
  }
}

Document join_parts(const std::vector<Part*>& parts, const std::string& machine) {
  DocumentBuilder joined;
  std::vector<std::string> shards;
  for (Part* const next : parts) {
    Part& part = *next;
    for (const char* key : {"commit", "build_type", "instruction_set"}) {
      if (joined.context_value(key).empty() || joined.context_value(key) == part.document.context_value(key)) continue;
      warn(fmt::format("'{}' has the {} {}, and an earlier report {}", part.file, key, part.document.context_value(key),
                       joined.context_value(key)));
    }
    if (const std::string cause = part.document.context_value("incomplete"); !cause.empty()) {
      warn(fmt::format("'{}' is incomplete: {}", part.file, cause));
    }
    const std::string listed = part.document.context_value("shard");
    for (const std::string_view shard : split(listed, ',')) {
      if (!shard.empty()) shards.emplace_back(shard);
    }
    joined.append(std::move(part.document));
  }
  Document whole = joined.whole();
  if (shards.empty()) return whole;
  whole.context["shard"] = fmt::format("{}", fmt::join(shards, ","));
  if (std::ssize(shards) < parse_number<Index>(split(shards[0], '/').back())) {
    warn(fmt::format("{} has only the shards {}", machine, whole.context_value("shard")));
  } else {
    whole.context.erase("shard");
  }
  return whole;
}

int merge(const MergeOptions& options) {
  std::vector<Part> parts;
  for (const std::string& file : options.files) {
    const std::string text = read_text(file);
    for (Document& document : within(file, [&] { return parse_documents(text); })) {
      drop_unused_fingerprints(document);
      const std::string machine = machine_of(document);
      parts.push_back({file, std::move(document), machine});
    }
  }
  if (parts.empty()) fail("the reports hold no machine");
  separate_identical_hosts(parts);
  check_fingerprints(parts);
  std::vector<std::string> names;
  std::map<std::string, std::vector<Part*>> by_machine;
  for (Part& part : parts) {
    if (!by_machine.contains(part.machine)) names.push_back(part.machine);
    by_machine[part.machine].push_back(&part);
  }
  std::vector<Document> machines;
  machines.reserve(names.size());
  for (const std::string& name : names) machines.push_back(join_parts(by_machine[name], name));
  for (std::size_t i = 0; machines.size() > 1 && i < machines.size(); ++i) machines[i].context[kMachineKey] = names[i];
  const std::string text = json_text(join_documents(std::move(machines))) + "\n";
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
