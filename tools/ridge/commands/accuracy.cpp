#include <set>

#include "bench/harness/sweep.h"
#include "support/cli/console.h"
#include "support/cli/table.h"
#include "support/error.h"
#include "support/io/json_output.h"
#include "support/numeric/statistics.h"
#include "tools/ridge/commands/commands.h"
#include "tools/ridge/data/evaluation.h"

namespace ridge {
namespace {

struct Options {
  ModelArguments model;
  DataOptions data;
  bool json = false;
};

void add_share(Json& row, const std::string& key, std::optional<Index> count, const Scores& scores) {
  if (!count) return;
  row[key] = scores.share(*count);
  row[key + "_interval"] = share_interval(*count, scores.samples);
}

Json name_of(const Setup& setup) {
  return {{"engine", setup.engine->name + name_segments(setup.choices)},
          {"precision", precision_name(setup.precision)}};
}

Json describe(const Setup& setup, const Scores& scores) {
  Json row = name_of(setup);
  row["samples"] = scores.samples;
  add_share(row, "top1", scores.top1, scores);
  add_share(row, "top5", scores.top5, scores);
  add_share(row, "top1_agreement", scores.agreeing, scores);
  row["mean_error"] = scores.mean_error;
  return row;
}

std::string share_text(const Json& row, const std::string& key) {
  const auto percent = [](const Json& share) { return 100 * share.get<double>(); };
  const Json& interval = row[key + "_interval"];
  return fmt::format("{:.2f}% ({:.1f}-{:.1f})", percent(row[key]), percent(interval[0]), percent(interval[1]));
}

void print_rows(const Json& report) {
  const Json& rows = report["rows"];
  std::vector<TableRow> table(rows.size() + 1);
  const auto add_column = [&](const char* heading, const auto& cell) {
    table[0].emplace_back(heading);
    for (std::size_t i = 0; i < rows.size(); ++i) table[i + 1].push_back(cell(rows[i]));
  };
  for (const char* key : {"engine", "precision"})
    add_column(key, [&](const Json& row) { return row[key].get<std::string>(); });
  std::vector<std::size_t> optional;
  for (const auto& column : {std::pair("top-1", "top1"), {"top-5", "top5"}, {"agreement with f32", "top1_agreement"}}) {
    if (rows.empty() || !rows[0].contains(column.second)) continue;
    if (column.second == std::string_view("top5")) optional.push_back(table[0].size());
    add_column(column.first, [&](const Json& row) { return share_text(row, column.second); });
  }
  add_column("error", [](const Json& row) { return fmt::format("{:.1e}", row["mean_error"].get<double>()); });
  if (!rows.empty()) {
    const std::string title =
        fmt::format("{} on {}{}, with 95% intervals", report["model"].get<std::string>(),
                    counted(rows[0]["samples"], "sample"), rows[0].contains("top1") ? "" : " without labels");
    fmt::print("{}{}", wrapped(title, output_width()), format_table_within(table, "<<>", output_width(), optional));
  }
  for (const Json& row : report["skipped"]) {
    const std::string line =
        fmt::format("{} {} in {}: {}", row["failed"] ? "FAILED" : "Skipped", row["engine"].get<std::string>(),
                    row["precision"].get<std::string>(), row["reason"].get<std::string>());
    fmt::print("{}", wrapped(printable(line), output_width()));
  }
}

int measure_accuracy(const Options& options) {
  const ModelArguments& arguments = options.model;
  if (options.data.place.empty()) fail("--data is required; see --help");
  const std::vector<const Engine*> chosen = choose_rows(engines(), "engine", {arguments.engine});
  const std::vector<AskedPrecision> precisions = choose_precisions(arguments.precision);
  arguments.choice_options.check(chosen);
  Evaluation evaluation(arguments, options.data, arguments.thread_count());
  const ModelFile file(evaluation.model());

  Json report = {{"model", arguments.model_name()},
                 {"rows", Json::array()},
                 {"skipped", Json::array()},
                 {"notes", evaluation.notes()}};
  std::set<Json> names;
  bool has_calibrated = false;
  int status = kExitFine;
  const auto measure = [&](const Setup& setup) {
    if (!names.insert(name_of(setup)).second) return;
    try {
      report["rows"].push_back(describe(setup, evaluation.score(setup.for_file(file))));
      has_calibrated = has_calibrated || (setup.precision == Precision::int8 && file.precision != Precision::int8);
    } catch (const InputError&) {
      throw;
    } catch (const std::runtime_error& error) {
      const bool failed = dynamic_cast<const Unsupported*>(&error) == nullptr;
      if (failed) status = kExitFinding;
      report["skipped"].emplace_back(name_of(setup)).update({{"failed", failed}, {"reason", error.what()}});
    }
  };
  for (const AskedPrecision asked : precisions) {
    for (const Engine* engine : chosen) {
      for (const Choices& choices : arguments.choice_options.expand(*engine)) {
        measure({engine, engine->precision_for(file, asked), arguments.thread_count(), choices});
      }
    }
  }
  clear_progress();
  (options.json ? print_json : print_rows)(report);
  std::ranges::for_each(evaluation.notes(), note);
  if (has_calibrated) {
    note(fmt::format("int8 is calibrated on {} of these samples; to keep them apart, give a file from 'ridge quantize'",
                     evaluation.calibration_samples()));
  }
  return status;
}

}  // namespace

void add_accuracy_command(Command& program) {
  const auto options = std::make_shared<Options>();
  Command command = program.subcommand("accuracy", "Measure top-1, top-5 and agreement with f32 on real inputs");
  options->model.add_source_to(command, "--format");
  options->model.add_running_options_to(command, "A,B");
  command.hide("--batch");
  options->data.add_to(command);
  command.flag("--json", options->json, "Print JSON");
  command.footer("Example: ridge accuracy resnet18.onnx --data val --resize=256 --scale=1/255 --precision=f32,int8");
  command.action([options] { return measure_accuracy(*options); });
}

}  // namespace ridge
