#include "tools/report/answer.h"

#include <fmt/format.h>

#include <algorithm>

#include "bench/reports/context.h"
#include "support/cli/table.h"
#include "support/numeric/statistics.h"
#include "support/text.h"

namespace ridge {
namespace {

using Entries = std::vector<const Entry*>;
using Settings = std::map<std::string, std::string>;

// Threads and cores are choices; the other settings make it different work.
Settings work_of(const Entry& entry) {
  Settings work = entry.name.settings;
  work.erase("threads");
  work.erase("cores");
  return work;
}

// The entries of one workload: the one with the fewest settings, then the most entries, then the first.
Entries most_measured_work(const Entries& entries) {
  std::map<Settings, Entries> by_work;
  for (const Entry* entry : entries) by_work[work_of(*entry)].push_back(entry);
  const Entry* usual = std::ranges::min(entries, {}, [&](const Entry* entry) {
    const Settings work = work_of(*entry);
    return std::pair(work.size(), -std::ssize(by_work[work]));
  });
  return by_work[work_of(*usual)];
}

// auto is simd with a tuner, so neither is the other's rival.
std::string_view engine_family(const Entry& entry) {
  return entry.name.engine == "auto" ? std::string_view("simd") : entry.name.engine;
}

Winner choose_winner(std::string subject, Entries entries) {
  std::ranges::stable_sort(entries, {}, &Entry::seconds);
  const Entry* best = entries[0];
  const auto rival = std::ranges::find_if(entries, [&](const Entry* entry) {
    return engine_family(*entry) != engine_family(*best) && entry->name.settings == best->name.settings;
  });
  return {std::move(subject), best, rival != entries.end() ? *rival : nullptr};
}

std::string about_one(const Winner& winner) {
  const Entry& best = *winner.best;
  const std::optional<double> speedup = winner.speedup();
  if (winner.is_tie()) {
    return fmt::format(
        "{} runs fastest on {} and {} ({}), in {} and {}: a tie, since the difference is inside the noise.",
        winner.subject, best.name.contender, winner.rival->name.contender, winner.settings_text(),
        format_seconds(best.seconds()), format_seconds(winner.rival->seconds()));
  }
  return fmt::format(
      "{} runs fastest on {} ({}), in {}{}.", winner.subject, best.name.contender, winner.settings_text(),
      format_seconds(best.seconds()),
      speedup ? fmt::format(": {:.2f} times as fast as {}", *speedup, winner.rival->name.contender) : "");
}

std::string about_many(const std::vector<Winner>& winners, bool several_machines) {
  std::map<std::string, Index> wins;
  std::vector<double> speedups;
  bool same_settings = true;
  for (const Winner& winner : winners) {
    if (!winner.is_tie()) ++wins[winner.best->name.contender];
    if (const std::optional<double> speedup = winner.speedup()) speedups.push_back(*speedup);
    same_settings = same_settings && winner.best->name.setting("threads") == winners[0].best->name.setting("threads");
  }
  std::vector<std::pair<std::string, Index>> ranked(wins.begin(), wins.end());
  std::ranges::stable_sort(ranked, std::greater(), &std::pair<std::string, Index>::second);
  const RowName& first = winners[0].best->name;
  const std::string subject = first.kind == RowName::network ? "network" : "problem";
  const std::string all = several_machines ? fmt::format("{} pairs of {} and machine", winners.size(), subject)
                                           : counted(std::ssize(winners), subject);
  if (ranked.empty())
    return fmt::format("On all {}, the two fastest engines tie: their difference is inside the noise.", all);
  const Index ties = std::ranges::count_if(winners, &Winner::is_tie);
  if (ties > 0) ranked.emplace_back("there is a tie", ties);
  std::string text = fmt::format("{} is the fastest engine on {} {}", ranked[0].first,
                                 ranked.size() == 1 ? "all" : fmt::format("{} of", ranked[0].second), all);
  for (std::size_t i = 1; i < ranked.size(); ++i) {
    text += fmt::format(", {}{} on {}", i + 1 == ranked.size() ? "and " : "", ranked[i].first, ranked[i].second);
  }
  const Index threads = parse_number<Index>(first.setting("threads")).value_or(0);
  if (same_settings && threads > 0) text += fmt::format(", with {}", counted(threads, "thread"));
  if (!speedups.empty())
    text += fmt::format("; the winner is {:.2f} times as fast as its nearest rival, as a geometric mean",
                        geometric_mean(speedups));
  return text + '.';
}

std::string about_others(const std::vector<Winner>& winners) {
  const auto [quickest, slowest] =
      std::ranges::minmax(winners, {}, [](const Winner& one) { return one.best->seconds(); });
  if (winners.size() == 1)
    return fmt::format("{} takes {}.", quickest.subject, format_seconds(quickest.best->seconds()));
  return fmt::format("{} benchmarks take from {} ({}) to {} ({}).", winners.size(),
                     format_seconds(quickest.best->seconds()), quickest.subject,
                     format_seconds(slowest.best->seconds()), slowest.subject);
}

std::string about_findings(const Results& results) {
  const auto& changes = results.changes.rows;
  const auto failed = [](const Entry& entry) { return !entry.latest().has_time() && !entry.latest().skipped; };
  std::vector<std::string> parts;
  const auto add = [&](Index count, const char* what) {
    if (count > 0) parts.push_back(fmt::format("{} {}", counted(count, "row"), what));
  };
  add(std::ranges::count_if(results.entries, failed), "failed");
  add(std::ranges::count_if(results.entries, &Entry::is_useless), "strayed too far from f32 to win");
  add(std::ranges::count_if(results.entries, &Entry::is_unchecked), "went unchecked, and so cannot win");
  add(std::ranges::count(changes, Verdict::slower, &RowChange::verdict), "got slower");
  add(std::ranges::count(changes, Verdict::faster, &RowChange::verdict), "got faster");
  add(std::ranges::count_if(changes, [](const RowChange& row) { return !row.growths.empty(); }),
      "grew in memory or error");
  const auto emulated = [&](const Entry& entry) {
    return !results.source_of(entry).report.context_value(kEmulatorKey).empty();
  };
  add(std::ranges::count_if(results.entries, emulated), "ran under emulation, which says nothing of speed");
  return parts.empty() ? "" : fmt::format(" {}.", fmt::join(parts, "; "));
}

}  // namespace

std::optional<double> Winner::speedup() const {
  return rival != nullptr ? std::optional(rival->seconds() / best->seconds()) : std::nullopt;
}

std::string Winner::settings_text() const {
  const RowName& name = best->name;
  if (name.kind == RowName::other) return "";
  std::vector<std::string> parts;
  if (name.settings.contains("shape")) parts.push_back(name.setting("shape"));
  for (const auto& [key, value] : work_of(*best)) {
    if (key != "shape") parts.push_back(fmt::format("{} {}", key, value));
  }
  const auto count = [&](const char* noun) {
    return counted(parse_number<Index>(name.setting(fmt::format("{}s", noun))).value_or(1), noun);
  };
  parts.push_back(count("thread") + (name.settings.contains("cores") ? " on " + count("core") : ""));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::vector<Winner> find_winners(const Results& results) {
  RowName::Kind kind = RowName::other;
  for (const Entry& entry : results.entries) {
    if (entry.latest().has_time()) kind = std::min(kind, entry.name.kind);
  }
  std::vector<std::string> order;
  std::map<std::string, Entries> by_subject;
  for (const Entry& entry : results.entries) {
    if (entry.name.kind != kind || !entry.competes()) continue;
    std::string subject = kind == RowName::other ? entry.latest().name : entry.name.subject;
    if (kind == RowName::network && !entry.name.settings.contains("shape")) {  // a language model has two answers
      subject += entry.name.settings.contains("prompt") ? " reading a prompt" : " generating";
    }
    if (const std::string& machine = results.source_of(entry).machine; !machine.empty()) subject += " on " + machine;
    if (!by_subject.contains(subject)) order.push_back(subject);
    by_subject[subject].push_back(&entry);
  }
  if (kind == RowName::network) std::ranges::sort(order);  // shuffled repetitions leave them in no order
  std::vector<Winner> winners;
  winners.reserve(order.size());
  for (const std::string& subject : order)
    winners.push_back(choose_winner(subject, most_measured_work(by_subject[subject])));
  return winners;
}

std::string answer_text(const Results& results, const std::vector<Winner>& winners) {
  if (results.entries.empty())
    return fmt::format("{}, layer by layer.", counted(std::ssize(results.profiles), "profile"));
  if (winners.empty()) {
    if (std::ranges::any_of(results.entries, &Entry::is_unchecked)) {
      return "No benchmark gave a checked answer." + about_findings(results);
    }
    const bool timed = std::ranges::any_of(results.entries, &Entry::is_useless);
    return (timed ? "No benchmark gave a useful answer." : "No benchmark gave a time.") + about_findings(results);
  }
  if (winners[0].best->name.kind == RowName::other) return about_others(winners) + about_findings(results);
  const bool several_machines = !results.source_of(*winners[0].best).machine.empty();
  return (winners.size() == 1 ? about_one(winners[0]) : about_many(winners, several_machines)) +
         about_findings(results);
}

}  // namespace ridge
