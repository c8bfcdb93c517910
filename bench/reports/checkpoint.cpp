#include "bench/reports/checkpoint.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "bench/reports/context.h"
#include "bench/reports/fingerprint.h"
#include "bench/reports/stored_fingerprints.h"
#include "support/cli/console.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/io/input_guard.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr const char* kIncompleteKey = "incomplete";

void check_same_setup(const DocumentBuilder& earlier, const Document& now) {
  std::set<std::string> engine_versions;
  for (const std::string& row : earlier.timed_rows()) {
    const std::vector<std::string_view> parts = split(row, '/');
    if (parts.size() > 1) engine_versions.insert(fmt::format("{}_version", parts[1]));
  }
  std::vector<std::string> keys = {"cpu_model",  "instruction_set", kEmulatorKey,        "commit",
                                   "build_type", "shard",           kInstructionsFromKey};
  std::ranges::copy_if(engine_versions, std::back_inserter(keys), [&](const std::string& key) {
    return !earlier.context_value(key).empty() && !now.context_value(key).empty();
  });
  for (const std::string& key : keys) {
    if (earlier.context_value(key) == now.context_value(key)) continue;
    fail("--resume: the earlier rows have the {} '{}', and this run has '{}'", key, earlier.context_value(key),
         now.context_value(key));
  }
}

// A model must be the same on every machine, but each has tuning records of its own.
void check_same_inputs(const DocumentBuilder& earlier, const Document& now, bool same_machine) {
  for (const auto& [key, digest] : fingerprints_in(now)) {
    if (earlier.context_value(key).empty() || earlier.context_value(key) == digest) continue;
    if (!same_machine && key.starts_with(kRecordsFingerprint)) continue;
    fail(
        "--resume: {} changed after the earlier rows were timed (the fingerprint was {}, and is {}); start again "
        "without --resume",
        fingerprint_subject(key), earlier.context_value(key), digest);
  }
}

// To FILE.partial.1, or the first number that is free.
void move_aside(const Path& partial) {
  namespace fs = std::filesystem;
  const auto is_taken = [](const Path& path) { return fs::exists(fs::symlink_status(path)); };
  if (!is_taken(partial)) return;
  Path aside;
  for (int number = 1; aside.empty() || is_taken(aside); ++number) aside = Path(partial) += fmt::format(".{}", number);
  fs::rename(partial, aside);
  note(fmt::format("'{}' holds an unfinished sweep, and is now '{}'", partial.string(), aside.string()));
}

}  // namespace

struct Checkpoint::State {
  DocumentBuilder& of(const std::string& machine) {
    return documents.at(std::ranges::find(machines, machine) - machines.begin());
  }

  Json report() const {
    std::vector<Document> parts;
    for (const DocumentBuilder& document : documents) {
      if (!document.empty()) parts.push_back(document.whole());
    }
    if (parts.empty()) parts.emplace_back();
    return join_documents(std::move(parts));
  }

  void read(const Path& source) {
    const UpdateInPlace resuming;
    const std::string contents = read_text(source);
    for (Document& earlier : within(source.string(), [&] { return parse_documents(contents); })) {
      const std::string machine = earlier.context_value(kMachineKey);
      if (std::ranges::count(machines, machine) == 0) {
        fail("--resume: '{}' has rows from {}, and this run has none", source.string(),
             machine.empty() ? "no target" : machine);
      }
      earlier.drop_untimed_rows();
      drop_unused_fingerprints(earlier);
      earlier.context.erase(kIncompleteKey);
      note(fmt::format("keeping {} of '{}'", counted(std::ssize(earlier.timed_rows()), "row"), source.string()));
      of(machine).append(std::move(earlier));
    }
  }

  // `first` has the context of this run on that machine.
  void start(DocumentBuilder& document, const Document& first) {
    for (const DocumentBuilder& earlier : documents) check_same_inputs(earlier, first, &earlier == &document);
    if (document.timed_rows().empty()) {
      document = {};
      return;
    }
    check_same_setup(document, first);
    // An engine that has no row yet may have been installed again.
    for (const auto& item : first.context.items()) {
      if (item.key().ends_with("_version")) document.set_context_value(item.key(), item.value());
    }
  }

  // Writing takes longer as the report grows, so it is kept to a small share of the time.
  void save_progress() {
    constexpr double kPausePerWriteTime = 20;
    if (partial.empty() || monotonic_seconds() < next_saving) return;
    const Stopwatch stopwatch;
    Json so_far = report();
    so_far["context"][kIncompleteKey] = "the sweep has not ended";
    try {
      if (!std::exchange(owns_partial, true)) move_aside(partial);
      write_file(partial, json_text(so_far));
    } catch (const std::runtime_error& error) {
      warn(fmt::format("this sweep cannot be resumed: {}", error.what()));
      partial.clear();
    }
    next_saving = monotonic_seconds() + kPausePerWriteTime * stopwatch.seconds();
  }

  Path file;
  Path partial;
  std::string command_line;
  std::vector<std::string> machines;
  std::vector<DocumentBuilder> documents;
  bool owns_partial;              // if not, a file at that path belongs to another sweep
  std::set<std::string> started;  // the machines that have reported
  bool has_new_rows = false;
  double next_saving = 0;
  std::mutex mutex;
};

Checkpoint::Checkpoint(const Path& file, const std::vector<std::string>& machines, bool resume,
                       std::string command_line)
    : state_(new State{file, "", std::move(command_line), machines, std::vector<DocumentBuilder>(machines.size()),
                       resume}) {
  if (resume && file.empty()) fail("--resume needs the --benchmark_out of the sweep that it is to finish");
  if (file.empty()) return;
  check_writable(file);
  if (is_replaceable(file)) state_->partial = Path(file) += ".partial";
  if (!resume) return;
  if (state_->partial.empty()) fail("--resume: '{}' is not an ordinary file", file.string());
  const Path source = std::filesystem::exists(state_->partial) ? state_->partial : file;
  if (std::filesystem::exists(source)) state_->read(source);
}

Checkpoint::~Checkpoint() = default;

std::set<std::string> Checkpoint::timed_rows(const std::string& machine) const {
  const std::lock_guard lock(state_->mutex);
  return state_->of(machine).timed_rows();
}

Index Checkpoint::count_timed_rows(const std::string& machine) const {
  const std::lock_guard lock(state_->mutex);
  return std::ssize(state_->of(machine).timed_rows());
}

bool Checkpoint::has_new_rows() const {
  const std::lock_guard lock(state_->mutex);
  return state_->has_new_rows;
}

void Checkpoint::add(const std::string& machine, std::string_view report) {
  Document more = parse_documents(report).at(0);
  more.context["command_line"] = state_->command_line;
  if (!machine.empty()) more.context[kMachineKey] = machine;
  const std::lock_guard lock(state_->mutex);
  DocumentBuilder& document = state_->of(machine);
  if (state_->started.insert(machine).second) state_->start(document, more);
  const bool has_rows = !more.entries.empty();
  document.append(std::move(more));
  if (!has_rows) return;
  state_->has_new_rows = true;
  state_->save_progress();
}

void Checkpoint::mark_incomplete(const std::string& machine, const std::string& cause) {
  const std::lock_guard lock(state_->mutex);
  state_->of(machine).set_context_value(kMachineKey, machine);
  state_->of(machine).set_context_value(kIncompleteKey, cause);
}

std::string Checkpoint::text() const {
  const std::lock_guard lock(state_->mutex);
  return json_text(state_->report()) + "\n";
}

void Checkpoint::close(std::string_view report) const {
  if (state_->file.empty()) return;
  write_file(state_->file, report);
  if (!state_->owns_partial) return move_aside(state_->partial);  // --resume would take it for this sweep's
  std::error_code ignored;
  std::filesystem::remove(state_->partial, ignored);
}

}  // namespace ridge
