#include "bench/reports/ledger.h"

#include <algorithm>
#include <mutex>

#include "bench/context.h"
#include "bench/reports/document.h"
#include "support/clock.h"
#include "support/console.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr const char* kIncompleteKey = "incomplete";

void check_same_setup(const Document& earlier, const Document& now) {
  for (const char* key : {"cpu_model", "instruction_set", kEmulatorKey, "commit", "build_type", "shard"}) {
    if (earlier.fact(key) == now.fact(key)) continue;
    fail("--resume: the earlier rows have the {} '{}', and this run has '{}'", key, earlier.fact(key), now.fact(key));
  }
}

}  // namespace

struct Ledger::State {
  Document& of(const std::string& machine) {
    return documents.at(std::ranges::find(machines, machine) - machines.begin());
  }

  Json report() const {
    std::vector<Document> started;
    std::ranges::copy_if(documents, std::back_inserter(started),
                         [](const Document& one) { return !one.context.empty(); });
    return join_documents(started.empty() ? std::vector<Document>(1) : started);
  }

  void read(const Path& source) {
    const std::string contents = read_text(source);
    for (Document& earlier : within(source.string(), [&] { return parse_documents(contents); })) {
      const std::string machine = earlier.fact(kMachineKey);
      if (std::ranges::count(machines, machine) == 0) {
        fail("--resume: '{}' has rows from {}, and this run has none", source.string(),
             machine.empty() ? "no target" : machine);
      }
      earlier.drop_untimed_rows();
      earlier.context.erase(kIncompleteKey);
      note(fmt::format("keeping {} of '{}'", counted(std::ssize(earlier.timed_rows()), "row"), source.string()));
      of(machine) = std::move(earlier);
    }
  }

  // Writing takes longer as the report grows, so it is kept to a small share of the time.
  void save_progress() {
    constexpr double kRest = 20;
    if (partial.empty() || monotonic_seconds() < next_saving) return;
    const Stopwatch stopwatch;
    Json so_far = report();
    so_far["context"][kIncompleteKey] = "the sweep has not ended";
    try {
      write_file(partial, json_text(so_far));
    } catch (const InputError& error) {
      warn(fmt::format("this sweep cannot be resumed: {}", error.what()));
      partial.clear();
    }
    next_saving = monotonic_seconds() + kRest * stopwatch.seconds();
  }

  Path file;
  Path partial;
  std::string command_line;
  std::vector<std::string> machines;
  std::vector<Document> documents;
  bool has_new_rows = false;
  double next_saving = 0;
  std::mutex mutex;
};

Ledger::Ledger(const Path& file, const std::vector<std::string>& machines, bool resume, std::string command_line)
    : state_(new State{file, "", std::move(command_line), machines, std::vector<Document>(machines.size())}) {
  if (resume && file.empty()) fail("--resume needs the --benchmark_out of the sweep that it is to finish");
  if (file.empty()) return;
  check_writable(file);
  if (is_replaceable(file)) state_->partial = Path(file) += ".partial";
  if (!resume) return;
  if (state_->partial.empty()) fail("--resume: '{}' is not an ordinary file", file.string());
  const Path source = std::filesystem::exists(state_->partial) ? state_->partial : file;
  if (std::filesystem::exists(source)) state_->read(source);
}

Ledger::~Ledger() = default;

std::set<std::string> Ledger::timed_rows(const std::string& machine) const {
  const std::lock_guard lock(state_->mutex);
  return state_->of(machine).timed_rows();
}

bool Ledger::has_new_rows() const {
  const std::lock_guard lock(state_->mutex);
  return state_->has_new_rows;
}

void Ledger::add(const std::string& machine, std::string_view report) {
  Document more = parse_documents(report).at(0);
  more.context["command_line"] = state_->command_line;
  if (!machine.empty()) more.context[kMachineKey] = machine;
  const std::lock_guard lock(state_->mutex);
  Document& document = state_->of(machine);
  if (document.entries.empty()) {
    document = {};
  } else {
    check_same_setup(document, more);
  }
  document.append(more);
  if (more.entries.empty()) return;
  state_->has_new_rows = true;
  state_->save_progress();
}

void Ledger::mark_incomplete(const std::string& machine, const std::string& cause) {
  const std::lock_guard lock(state_->mutex);
  Json& context = state_->of(machine).context;
  context[kMachineKey] = machine;
  context[kIncompleteKey] = cause;
}

std::string Ledger::text() const {
  const std::lock_guard lock(state_->mutex);
  return json_text(state_->report()) + "\n";
}

void Ledger::close(std::string_view report) const {
  if (state_->file.empty()) return;
  write_file(state_->file, report);
  std::error_code ignored;
  std::filesystem::remove(state_->partial, ignored);
}

}  // namespace ridge
