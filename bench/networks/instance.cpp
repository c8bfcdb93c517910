#include "bench/networks/instance.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "bench/engines/devices.h"
#include "bench/networks/unread_model.h"
#include "bench/validation/language_check.h"
#include "models/language/weight_types.h"
#include "support/error.h"
#include "support/system/memory.h"
#include "support/text.h"

namespace ridge {
namespace {

std::string diff_command(const Launch& launch, const Workload& workload) {
  const protocol::Load& request = launch.request;
  const ModelFile& file = workload.file();
  const std::vector<std::string> model = model_arguments_of(request, workload.user_inputs());
  std::string command = "ridge diff " + shell_word(model[0]);
  const auto add = [&](std::string_view option, const std::string& value, std::string_view usual = "") {
    if (value != usual) command += fmt::format(" --{}={}", option, shell_word(value));
  };
  add("engine", "reference," + launch.engine->name);
  add("precision", request.precision, file.precision == Precision::f32 ? "f32" : "");
  for (const std::string& argument : std::span(model).subspan(1)) command += " " + shell_word(argument);
  add("tensors", fmt::format("{}", fmt::join(request.tensors, ",")));
  add("threads", std::to_string(request.threads));
  add("algorithm", request.algorithm);
  add("device", request.device);
  add("records", request.records);
  return command;
}

std::string framework_description(const NetworkJob& job, const Session& session, std::string_view files) {
  const Engine& engine = *job.engine;
  const bool in_turn = job.batch() > 1 && !engine.framework->has_batches;
  return fmt::format("{} {}; {}{}; {}", engine.name, engine.version().value_or(""), session.loaded.algorithms,
                     in_turn ? "; items in turn" : "", files);
}

}  // namespace

Index NetworkJob::batch() const { return unread != nullptr ? unread->batch() : workload->batch(); }

PassageCost NetworkJob::cost() const {
  if (const LanguageModel* language = workload->language())
    return cost_of(passage, with_weights_in(*language, precision));
  return {.macs = workload->expectation().macs, .weights = workload->expectation().weights};
}

void NetworkJob::require() const {
  if (unread != nullptr) return unread->require(*engine, precision);
  engine->require(precision, workload->file());
  require_device(*engine, choices);
  const LanguageModel* language = workload->language();
  if (language != nullptr && language->window > 0 && passage.end() > language->window) {
    fail<Unsupported>("{} tokens pass the model's sliding window of {}", passage.end(), language->window);
  }
}

double NetworkJob::time_limit() const {
  if (timeout_seconds) return *timeout_seconds;
  if (unread != nullptr) return unread->time_limit(*engine, choices) * (1 + static_cast<double>(passage.end()) / 1000);
  const PassageCost own = cost();
  // A language model's worker also runs the check and the depth.
  const Index macs = own.macs + (passage.tokens > 0 ? (kCheckedPrompt + passage.depth) * own.weights : 0);
  return default_time_limit(*engine, choices, macs * batch() * conditions.instances(), own.weights);
}

Launch NetworkJob::launch(Index instance) const {
  require();
  protocol::Load request = unread != nullptr ? unread->request() : workload->request();
  request.precision = precision_name(precision);
  request.threads = threads;
  request.algorithm = choices.algorithm;
  request.device = choices.device;
  request.program_cache = choices.program_cache;
  request.records = choices.records;
  request.without = without;
  request.passage = passage;
  // A framework's best settings for a passage are always sought, in one round.
  request.tuning_trials = passage.tokens > 0 && engine->framework != nullptr ? 1 : tuning_trials;
  if (workload != nullptr) request.ranges = workload->ranges(precision);
  Range own{0, std::ssize(cpus)};
  if (own.size() >= conditions.instances() * threads) own = own.piece(instance, conditions.instances());
  return {engine, {cpus.begin() + own.begin, cpus.begin() + own.end}, time_limit() + conditions.period(), request};
}

Instance::Instance(const NetworkJob& job, const Launch& launch) {
  if (job.unread != nullptr) {
    start_unread(launch, job);
  } else if (job.passage.tokens > 0) {
    start_language_model(launch, job);
  } else {
    start_against_reference(launch, job);
  }
}

Instance::Instance(const NetworkJob& job, Index number) : Instance(job, job.launch(number)) {
  constexpr double kWarmUpSeconds = 0.1;
  constexpr double kWarmAlreadySeconds = 10;  // one-time costs do not show in a run this long
  if (job.engine->framework != nullptr && session->first_seconds > kWarmAlreadySeconds) return;
  // A passage has been warmed by its check too, and a provider with kernels for it has no fallbacks.
  if (job.passage.tokens > 0 && (job.engine->framework != nullptr || job.engine->provider->has_language_kernels))
    return;
  fallback_share = session->ask(protocol::WarmUp{runs_in(kWarmUpSeconds, 100)}).fallback_share;
}

void Instance::start_unread(const Launch& launch, const NetworkJob& job) {
  session = job.unread->start(launch);
  runs_own_file = true;
  const UnreadModel::Verdict verdict = job.unread->check(*job.engine, job.precision, session->outputs);
  is_checked = verdict.accuracy.has_value();
  accuracy = verdict.accuracy.value_or(accuracy);
  description = verdict.text + "; " + framework_description(job, *session, "the file as it is");
}

void Instance::start_language_model(const Launch& launch, const NetworkJob& job) {
  Workload& workload = *job.workload;
  const ExpectedLogits& expected = workload.logits(job.precision);
  const ExpectedLogits& of_the_file = workload.logits(workload.file().precision);
  const std::vector<Tensor> inputs = passage_inputs(job.passage, workload.language()->vocabulary);
  if (job.engine->framework != nullptr) {
    const auto is_right = [&](const std::vector<Tensor>& outputs) {
      return check_logits(outputs[0], expected).holds();
    };
    ModelExport::Started started =
        workload.model_export(*job.engine, job.precision).start_at_its_best(launch, inputs, is_right);
    session = std::move(started.session);
    description = framework_description(job, *session, started.files);
    runs_own_file = started.as_it_is;
  } else {
    session = std::make_unique<Session>(launch, inputs, 1);
    description = session->loaded.algorithms;
  }
  accuracy = check_logits(session->outputs[0], expected);
  if (!accuracy.holds()) {
    session->show_printed();
    if (job.engine->framework != nullptr)
      fail<std::runtime_error>("wrong answer: against reference {}", accuracy.text());
    fail<std::runtime_error>("wrong answer: against reference {}; to find the layer, run: {}", accuracy.text(),
                             diff_command(launch, workload));
  }
  const AccuracyCheck loss = check_logits(session->outputs[0], of_the_file);
  precision_error = loss.error;
  precision_cosine = loss.cosine;
}

void Instance::start_against_reference(const Launch& launch, const NetworkJob& job) {
  const Workload::Expectation& expected = job.workload->expectation();
  const bool framework = job.engine->framework != nullptr;
  runs_own_file = framework && start_framework(launch, job);
  const std::vector<Tensor>& references =
      runs_own_file ? job.workload->file_outputs(job.precision) : job.workload->outputs(*job.engine, job.precision);
  if (!framework) {
    session = std::make_unique<Session>(launch, expected.inputs, references.size());
    description = session->loaded.algorithms;
  }
  accuracy = job.workload->check(session->outputs, references, job.precision);
  if (!accuracy.holds()) {
    session->show_printed();
    fail<std::runtime_error>("wrong answer: against reference {}; to find the layer, run: {}", accuracy.text(),
                             diff_command(launch, *job.workload));
  }
  if (job.precision != Precision::f32) {
    const AccuracyCheck own = check_accuracy(session->outputs, expected.outputs, expected.softmaxes, job.precision);
    precision_error = own.error;
    // Only reference is sure to give logits, and rounded probabilities hide most of them.
    precision_cosine =
        std::min(own.cosine, check_accuracy(references, expected.outputs, expected.softmaxes, job.precision).cosine);
  }
  if (runs_own_file || launch.request.ranges.empty()) return;
  if (job.workload->has_nothing_to_quantize()) {
    description += "; all in f32, since the model has no convolution or GEMM to quantise";
    return;
  }
  description +=
      fmt::format("; calibrated on {} inputs", job.workload->user_inputs() != nullptr ? "the given" : "seeded");
}

Index Instance::runs_in(double seconds, Index most) const {
  const double runs = seconds / std::max(session->first_seconds, 1e-6);
  return static_cast<Index>(std::clamp(runs, 1.0, static_cast<double>(most)));
}

bool Instance::start_framework(const Launch& launch, const NetworkJob& job) {
  Workload& workload = *job.workload;
  const Engine& engine = *job.engine;
  const Workload::Expectation& expected = workload.expectation();
  // This comes first, so that no worker runs beside reference.
  const std::vector<Tensor>& references = engine.runs_file_as_it_is(workload.file(), job.precision)
                                              ? workload.file_outputs(job.precision)
                                              : workload.outputs(engine, job.precision);
  const auto is_right = [&](const std::vector<Tensor>& outputs) {
    return workload.check(outputs, references, job.precision).holds();
  };
  ModelExport::Started started =
      workload.model_export(engine, job.precision).start_at_its_best(launch, expected.inputs, is_right);
  session = std::move(started.session);
  description = framework_description(job, *session, started.files);
  if (const int bits = engine.integer_rules(job.precision).weight_bits; bits < 8 && !started.as_it_is) {
    description += fmt::format("; {}-bit weights", bits);
  }
  return started.as_it_is;
}

}  // namespace ridge
