#include "tools/ml_benchmark/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "bench/networks/network_row.h"
#include "kernels/runtime/threads.h"
#include "models/formats/common/format.h"
#include "models/formats/registry.h"
#include "models/zoo/zoo.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::ml_benchmark {
namespace {

using Fields = std::vector<std::string_view>;

struct BenchTypeRow {
  std::string_view name;
  BenchType type;
};

constexpr std::array<BenchTypeRow, 5> kBenchTypes = {{{"monoshot", BenchType::monoshot},
                                                      {"core_scale", BenchType::core_scale},
                                                      {"core_thread_scale", BenchType::core_thread_scale},
                                                      {"batch_scale", BenchType::batch_scale},
                                                      {"shape_scale", BenchType::shape_scale}}};
constexpr std::string_view kRemote = "remote:";
constexpr std::string_view kUrl = "url:";
constexpr std::string_view kLocal = "local:";

// Ridge's name for a framework or a format that the ml-perf scripts spell differently.
std::string own_name(const std::string& name) {
  static const std::map<std::string, std::string> renamed = {
      {"tensorflow-lite", "tflite"}, {"arm-nn", "armnn"}, {"arm-acl", "acl"}};
  const auto found = renamed.find(lower_case(name));
  return found != renamed.end() ? found->second : name;
}

Fields three_fields(const std::string& flag, const std::string& text, std::string_view syntax) {
  Fields fields = split(text, ':');
  if (fields.size() != 3) fail("{}: '{}' is not {}", flag, text, syntax);
  return fields;
}

// HOST[:PORT]:USER:PASSWORD:PATH, where only the password may hold colons. It is empty if fields are missing.
std::optional<std::array<std::string, 4>> split_remote(std::string_view text) {
  if (text.ends_with(':')) text.remove_suffix(1);
  const Fields fields = split(text, ':');
  if (fields.size() < 4) return std::nullopt;
  const auto user = fields.begin() + (fields.size() > 4 && parse_number<int>(fields[1]) ? 2 : 1);
  const auto join = [](auto first, auto last) { return fmt::format("{}", fmt::join(first, last, ":")); };
  return std::array{join(fields.begin(), user), std::string(*user), join(user + 1, fields.end() - 1),
                    std::string(fields.back())};
}

Location parse_model_location(std::string text) {
  const std::string lower = lower_case(text);
  if (lower.starts_with(kRemote)) {
    const auto parts = split_remote(std::string_view(text).substr(kRemote.size()));
    if (!parts) fail("--model_location: a remote one is remote:HOST:USER:PASSWORD:PATH");
    return ssh_location((*parts)[0], (*parts)[1], (*parts)[2], (*parts)[3]);
  }
  if (lower.starts_with(kUrl)) {
    Location location = parse_location(text.substr(kUrl.size()));
    if (!location.is_remote()) fail("--model_location: '{}' is not a URL", without_password(text));
    return location;
  }
  if (text.ends_with(':')) text.pop_back();
  if (!lower.starts_with(kLocal) || text.size() <= kLocal.size()) {
    fail("--model_location must be local:PATH, remote:HOST:USER:PASSWORD:PATH or URL:ADDRESS");
  }
  // It is a file, even under the name of a zoo model.
  const std::string path = text.substr(kLocal.size());
  return {.path = path.find_first_of("./") == std::string::npos ? "./" + path : path};
}

std::vector<Index> parse_batches(const std::string& text) {
  const Fields fields = three_fields("--batch_size", text, "FIRST:LAST:FACTOR");
  const Index first = parse_count("--batch_size", fields[0]);
  const Index last = parse_count("--batch_size", fields[1]);
  const Index factor = parse_count("--batch_size", fields[2]);
  if (last < first) fail("--batch_size: '{}' runs backwards", text);
  if (factor == 1 && last > first) fail("--batch_size: the factor must be 2 or more");
  std::vector<Index> batches = {first};
  while (factor > 1 && batches.back() * factor <= last) batches.push_back(batches.back() * factor);
  return batches;
}

}  // namespace

void Flags::add_to(Command& command) {
  command.option("--framework", "NAME", framework_,
                 "NCNN, Tensorflow, Tensorflow-lite, Caffe, Caffe2, ARM-NN, ARM-ACL, or any of 'ridge engines'");
  command.option("--network", "NAME", network_, "Any name; without --model_location, a zoo model");
  command.option("--bench_type", "TYPE", bench_type_, fmt::format("{}", fmt::join(names_of(kBenchTypes), ", ")));
  command.option("--model_location", "WHERE", locations_,
                 "local:PATH, remote:HOST:USER:PASSWORD:PATH or URL:ADDRESS; a second one is the weights");
  command.option(
      "--model_format", "NAME", format_,
      "NCNN, Tensorflow, Tensorflow-lite, Caffe, Caffe2, ONNX, NNEF or Darknet (default: as the file shows)");
  command.option(
      "--meta_data", "A:B:C", meta_data_,
      "LOOPS:THREADS:POWERSAVE, where 0 is all cores, 1 the little and 2 the big; or LOOPS:NETWORK for a zoo "
      "model (default: 8:8:0)");
  command.option("--batch_size", "A:B:C", batch_size_, "FIRST:LAST:FACTOR, for batch_scale");
  command.option("--aux_data", "W:H:C", aux_data_, "WIDTH:HEIGHT:CHANNELS of the input; for shape_scale, the first");
  command.option("--timeout", "SECONDS", timeout_, "Give up on a framework that is silent for this long");
  fetching_.add_to(command);
}

void Flags::parse_meta_data(Options& options, std::string& zoo_model) const {
  if (meta_data_.empty()) return;
  const Fields fields = split(meta_data_, ':');
  const bool names_network = fields.size() == 2 && !parse_number<Index>(fields[1]);
  if (!names_network && fields.size() != 3) {
    fail("--meta_data: '{}' is not LOOPS:THREADS:POWERSAVE or LOOPS:NETWORK", meta_data_);
  }
  options.loops = parse_count("--meta_data", fields[0]);
  if (names_network) {
    zoo_model = fields[1];
    if (find_in_zoo(zoo_model) == nullptr) fail_unknown("network", zoo_model, names_of(zoo()));
    return;
  }
  options.threads = parse_count("--meta_data", fields[1], kMaxThreads);
  options.powersave = parse_number<Index>(fields[2]).value_or(-1);
  if (options.powersave < 0 || options.powersave > 2) fail("--meta_data: POWERSAVE is 0, 1 or 2, not '{}'", fields[2]);
}

Options Flags::parse() const {
  if (framework_.empty()) fail("--framework is required; see --help");
  if (locations_.size() > 2) fail("--model_location may be given twice at most: the structure, and the weights");
  const BenchTypeRow& bench_type = find_named(kBenchTypes, "bench type", bench_type_);
  Options options{.engine = &find_named(engines(), "framework", own_name(framework_)),
                  .network = network_,
                  .bench_type_name = std::string(bench_type.name),
                  .bench_type = bench_type.type,
                  .batches = bench_type.type == BenchType::batch_scale ? parse_batches(batch_size_) : Shape{1},
                  .timeout_seconds = parse_timeout(timeout_)};
  const std::string format(format_.empty() ? "" : find_named(formats(), "format", own_name(format_)).name);

  std::string zoo_model;
  parse_meta_data(options, zoo_model);
  if (zoo_model.empty() && locations_.empty()) {
    if (network_.empty()) fail("--network or --model_location is required; see --help");
    if (find_in_zoo(network_) == nullptr) fail_unknown("network", network_, names_of(zoo()));
    zoo_model = network_;
  }
  options.model = fetching_.request(zoo_model, "", zoo_model.empty() ? format : "");
  if (zoo_model.empty()) options.model.model = parse_model_location(locations_[0]);
  if (zoo_model.empty() && locations_.size() == 2) options.model.weights = parse_model_location(locations_[1]);
  if (network_.empty()) options.network = Path(options.model.model.file_name()).stem();

  if (!aux_data_.empty()) {
    const Fields fields = three_fields("--aux_data", aux_data_, "WIDTH:HEIGHT:CHANNELS");
    options.image_size = {parse_count("--aux_data", fields[1]), parse_count("--aux_data", fields[0])};
    options.channels = parse_count("--aux_data", fields[2]);
  }
  return options;
}

std::string without_password(const std::string& argument) {
  const std::size_t start = argument.starts_with('-') ? argument.find('=') + 1 : 0;
  const std::string lower = lower_case(argument.substr(start));
  if (lower.starts_with(kUrl)) {
    return argument.substr(0, start + kUrl.size()) + without_secrets(argument.substr(start + kUrl.size()));
  }
  if (!lower.starts_with(kRemote)) return without_secrets(argument);
  const std::string head = argument.substr(0, start + kRemote.size());
  const auto parts = split_remote(std::string_view(argument).substr(head.size()));
  return parts ? fmt::format("{}{}:{}:***:{}", head, (*parts)[0], (*parts)[1], (*parts)[3]) : head + "***";
}

}  // namespace ridge::ml_benchmark
