#include "tools/ridge/recommend/writers.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/cli/table.h"
#include "support/system/machine.h"
#include "support/text.h"
#include "tools/ridge/recommend/instructions.h"

namespace ridge {
namespace {

std::vector<Omission> all_omissions(const Question& question, const Search& search) {
  std::vector<Omission> all = question.omissions;
  all.insert(all.end(), search.omissions().begin(), search.omissions().end());
  return all;
}

Json in_milliseconds(std::optional<double> seconds) { return seconds ? Json(1e3 * *seconds) : Json(); }

Json candidate_json(const Candidate* candidate, const Budget& budget) {
  if (candidate == nullptr) return nullptr;
  const NetworkJob& job = candidate->job;
  Json json = {{"engine", job.engine->name},
               {"precision", precision_name(job.precision)},
               {"threads", job.threads},
               {"p50_ms", in_milliseconds(candidate->time().seconds)},
               {"p99_ms", in_milliseconds(candidate->p99_seconds())},
               {"error", candidate->error},
               {"fits", candidate->fits(budget)},
               {"memory_mb", candidate->megabytes},
               {"spread", candidate->time().spread},
               {"runs", candidate->latencies.size()},
               {"repetitions", candidate->repetitions.size()},
               {"label", candidate->settings}};
  if (!job.choices.device.empty()) json["device"] = job.choices.device;
  if (!candidate->fits(budget)) json["reason"] = candidate->why_unfit(budget);
  return json;
}

std::string error_text(double error) {
  return fmt::format(error >= 1e-3 || error == 0 ? fmt::runtime("{:.2g}") : fmt::runtime("{:.1e}"), error);
}

std::string budget_text(const Budget& budget) {
  std::vector<std::string> limits;
  if (budget.seconds) limits.push_back("a p99 of " + format_seconds(*budget.seconds));
  if (budget.error) limits.push_back(fmt::format("an error of {:g}", *budget.error));
  if (budget.megabytes) limits.push_back(fmt::format("{:g} MB", *budget.megabytes));
  return limits.empty() ? "no budget" : fmt::format("within {}", fmt::join(limits, " and "));
}

std::string sentence_on(std::string_view role, const Candidate& one, const Candidate* choice, const Budget& budget) {
  std::string text = fmt::format("{}{}: {}", role, one.name(), format_seconds(one.time().seconds));
  if (!one.fits(budget)) return fmt::format("{}. It does not fit: {}.", text, one.why_unfit(budget));
  if (&one == choice) {
    const std::optional<double> p99 = one.p99_seconds();
    return fmt::format("{}{}, with an error of {}.", text, p99 ? fmt::format(" (p99 {})", format_seconds(*p99)) : "",
                       error_text(one.error));
  }
  if (one.time().ties_with(choice->time())) return text + ", a tie.";
  return fmt::format("{}, {:.2f} times as long.", text, one.time().seconds / choice->time().seconds);
}

std::string answer_lines(const Recommendation& now, const Budget& budget, std::size_t width) {
  const auto line = [&](std::string_view role, const Candidate* one) {
    return one != nullptr ? wrapped(sentence_on(role, *one, now.choice, budget), width) : "";
  };
  std::string text = now.choice != nullptr ? line("Use ", now.choice) : line("The closest is ", now.closest);
  const Candidate* framework = now.best_framework;
  if (framework != nullptr && framework == now.choice)
    return text + "That is the best framework too.\n" + line("The runner-up is ", now.runner_up);
  if (framework != nullptr && framework == now.runner_up)
    return text + line("The runner-up, and the best framework, is ", framework);
  text += line("The runner-up is ", now.runner_up) + line("The best framework is ", framework);
  return framework != nullptr ? text
                              : text + wrapped("No framework was timed; 'ridge engines install' adds them.", width);
}

std::string trade_off_table(const Recommendation& now, const Budget& budget, std::size_t width) {
  std::vector<TableRow> rows = {
      {"engine", "precision", "threads", "median", "spread", "p99", "memory", "error", "fits"}};
  for (const Candidate* one : now.ranked) {
    const Candidates named = {now.choice, now.closest, now.runner_up, now.best_framework};
    if (std::ranges::count(named, one) + std::ranges::count(now.trade_off, one) == 0) continue;
    const std::optional<double> p99 = one->p99_seconds();
    rows.push_back({one->engine_name(), std::string(precision_name(one->job.precision)),
                    std::to_string(one->job.threads), format_seconds(one->time().seconds),
                    fmt::format("{:.1f}%", 100 * one->time().spread), p99 ? format_seconds(*p99) : "-",
                    fmt::format("{:.0f} MB", one->megabytes), error_text(one->error),
                    one->fits(budget) ? "yes" : "no"});
  }
  return format_table_within(rows, "<<>", width, {4, 6});
}

// A command goes on after a backslash.
std::string command_lines(const std::string& command, std::size_t width) {
  if (command.find('\'') != std::string::npos)
    return fmt::format("    {}\n", printable(command));  // a space may be quoted
  const std::string text = wrapped("    " + printable(command), width - 2, "      ");
  return fmt::format("{}\n", fmt::join(split(std::string_view(text).substr(0, text.size() - 1), '\n'), " \\\n"));
}

std::string how_to_run(const Question& question, const Candidate& candidate, std::size_t width) {
  const Instructions steps = instructions_for(candidate, question.model, question.calibration);
  std::string text = fmt::format("\nTo run {} in your own program:\n", candidate.job.engine->name);
  if (!steps.command.empty()) text += "  Make the file to ship:\n" + command_lines(steps.command, width);
  text += wrapped("  " + printable(steps.advice), width);
  for (const std::string_view line : split(steps.code, '\n'))
    text += line.empty() ? "" : fmt::format("    {}\n", printable(line));
  return text;
}

std::string omission_lines(const std::vector<Omission>& omissions, std::size_t width) {
  std::string text;
  for (const Omission& one : omissions) {
    if (!one.failed) continue;
    text += wrapped(printable(fmt::format("FAILED {} in {}: {}", one.engine, one.precision, one.reason)), width);
  }
  return text;
}

}  // namespace

Json recommendation_json(const Question& question, const Search& search) {
  const Recommendation now = search.recommendation();
  const Budget& budget = question.budget;
  const auto list = [&](const Candidates& candidates) {
    Json json = Json::array();
    for (const Candidate* one : candidates) json.push_back(candidate_json(one, budget));
    return json;
  };
  Json json = {{"model", question.model},
               {"budget",
                {{"latency_ms", in_milliseconds(budget.seconds)},
                 {"max_error", or_null(budget.error)},
                 {"max_memory_mb", or_null(budget.megabytes)}}},
               {"error_meaning", question.error_meaning},
               {"noise", question.noise.empty() ? Json() : Json(question.noise)},
               {"choice", candidate_json(now.choice, budget)},
               {"runner_up", candidate_json(now.runner_up, budget)},
               {"best_framework", candidate_json(now.best_framework, budget)},
               {"trade_off", list(now.trade_off)},
               {"candidates", list(now.ranked)},
               {"skipped", Json::array()}};
  for (const auto& [key, one] : {std::pair("choice", now.choice), {"best_framework", now.best_framework}}) {
    if (one == nullptr) continue;
    const Instructions steps = instructions_for(*one, question.model, question.calibration);
    json[key]["how_to_run"] = {{"command", steps.command}, {"advice", steps.advice}, {"code", steps.code}};
  }
  for (const Omission& one : all_omissions(question, search)) {
    json["skipped"].push_back({{"engine", one.engine},
                               {"precision", one.precision.empty() ? Json() : Json(one.precision)},
                               {"failed", one.failed},
                               {"reason", one.reason}});
  }
  return json;
}

std::string recommendation_text(const Question& question, const Search& search, std::size_t width) {
  const Recommendation now = search.recommendation();
  const std::vector<Omission> omissions = all_omissions(question, search);
  if (now.ranked.empty()) return omission_lines(omissions, width);
  std::string text =
      wrapped(printable(fmt::format("{}, {}, {}; {}, {}", question.model, question.sizes, budget_text(question.budget),
                                    machine().cpu_model, counted(std::ssize(now.ranked[0]->job.cpus), "CPU"))),
              width);
  text += fmt::format("\n{}\nTime against error:\n{}", answer_lines(now, question.budget, width),
                      trade_off_table(now, question.budget, width));
  text +=
      wrapped(fmt::format("The error is {}. {} timed, and {} left out; --json lists them.", question.error_meaning,
                          counted(std::ssize(now.ranked), "candidate") + (now.ranked.size() == 1 ? " was" : " were"),
                          omissions.size()),
              width, "");
  text += omission_lines(omissions, width);
  if (!question.noise.empty()) text += wrapped("Beware: " + question.noise + ".", width, "");
  if (now.choice == nullptr) return text;
  text += how_to_run(question, *now.choice, width);
  const bool has_other =
      now.best_framework != nullptr && now.best_framework != now.choice && now.best_framework->fits(question.budget);
  return has_other ? text + how_to_run(question, *now.best_framework, width) : text;
}

}  // namespace ridge
