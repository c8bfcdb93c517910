#include "bench/networks/unread_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "bench/harness/refusals.h"
#include "bench/validation/cross_check.h"
#include "bench/validation/language_check.h"
#include "bench/validation/network_check.h"
#include "support/error.h"
#include "support/system/machine.h"
#include "support/text.h"

namespace ridge {
namespace {

bool outputs_differ(const std::vector<Tensor>& one, const std::vector<Tensor>& other, Precision precision) {
  const std::optional<AccuracyCheck> found = cross_check(one, other, precision);
  return found && !found->holds();
}

UnreadModel::Verdict unchecked_since(std::string_view reason) {
  return {std::nullopt, fmt::format("{}, since {}", kUnchecked, reason)};
}

}  // namespace

UnreadModel::UnreadModel(UnreadFile file, Settings settings) : file_(std::move(file)), settings_(std::move(settings)) {
  const Engine* usual = nullptr;
  for (const Engine& engine : engines()) {
    if (!takes_file(engine, precision())) continue;
    if (usual == nullptr) usual = &engine;
    if (engine.available()) takers_.push_back(&engine);
  }
  const bool has_taker = std::ranges::find_first_of(settings_.chosen, takers_) != settings_.chosen.end();
  try {
    if (file_.outline) sizes_ = size_inputs(stated_ports(file_, request()).inputs, file_, request());
  } catch (const InputError& error) {
    if (!has_taker) throw InputError(settings_.refusal);
    fail("{}: {}", request().model, error.what());
  }
  if (!has_taker && (usual == nullptr || !file_.outline)) throw InputError(settings_.refusal);
  if (!has_taker) {
    const std::string& name = (takers_.empty() ? usual : takers_[0])->name;
    fail("{}; a framework may still time it: {}add --engine={}", settings_.refusal,
         takers_.empty() ? fmt::format("run 'ridge engines install {}', and ", name) : "", name);
  }
  if (settings_.inputs != nullptr && settings_.inputs->has_images()) {
    fail("{}; give such a model its --input as .npy files", settings_.refusal);
  }
}

// Without a graph, nothing can look for the layers that a framework misreads.
bool UnreadModel::takes_file(const Engine& engine, Precision wanted) const {
  const Framework* framework = engine.framework;
  if (framework == nullptr || !framework->reads(file_.format) || framework->misreads != nullptr) return false;
  ModelFile own;
  own.format = framework->format;
  own.precision = precision();
  return engine.runs_file_as_it_is(own, wanted);
}

double UnreadModel::time_limit(const Engine& engine, const Choices& choices) const {
  constexpr Index kMostUsesOfAByte = 250;  // in MACs, as in a transformer over 1000 tokens
  Index bytes = 0;
  for (const Path& path : file_.files) bytes += static_cast<Index>(std::filesystem::file_size(path));
  return settings_.timeout_seconds.value_or(
      default_time_limit(engine, choices, bytes * kMostUsesOfAByte * batch(), bytes));
}

protocol::Describe::Reply UnreadModel::ask_for_ports() const {
  for (const Engine* engine : takers_) {
    try {
      return WorkerClient({engine, machine().cpus, time_limit(*engine)})
          .ask(protocol::Describe{engine->name, request().model, file_.weights});
    } catch (const std::runtime_error&) {
      // If it cannot run the file either, loading gives the reason.
    }
  }
  return stated_ports(file_, request());
}

void UnreadModel::make_inputs() {
  const protocol::Describe::Reply ports = ask_for_ports();
  if (ports.inputs.empty() || ports.outputs.empty()) {
    fail("{}; no framework tells its inputs and outputs, so name them with --input-shape and --tensors",
         settings_.refusal);
  }
  within(request().model, [&] {
    output_names_ = request().tensors.empty() ? ports.outputs : request().tensors;
    for (const std::string& name : output_names_) {
      if (std::ranges::count(ports.outputs, name) > 0) continue;
      fail("--tensors: Ridge does not read the file, so only its own outputs can be chosen: {}",
           fmt::join(ports.outputs, ", "));
    }
    sizes_ = size_inputs(ports.inputs, file_, request());
    const Graph& graph = sizes_.graph;
    inputs_ = settings_.inputs != nullptr ? settings_.inputs->tensors(graph, request()) : seeded_by_name(graph);
  });
}

void UnreadModel::require_runnable() {
  if (inputs_.empty()) make_inputs();
  std::string reasons = settings_.refusal;
  for (const Engine* engine : takers_) {
    if (std::ranges::count(settings_.chosen, engine) == 0) continue;
    const std::exception_ptr& failure = answer_of(*engine).failure;
    if (failure == nullptr) return;
    const std::string reason = reason_of(failure);
    reasons += fmt::format("; {}{}", reason.starts_with(engine->name) ? "" : engine->name + ": ", reason);
  }
  throw InputError(reasons);
}

void UnreadModel::require(const Engine& engine, Precision wanted) {
  if (engine.framework == nullptr) fail<Unsupported>("Ridge does not read {}", settings_.refusal);
  if (!engine.available()) engine.require(wanted);
  if (!goes_to(engine) || !takes_file(engine, wanted)) {
    fail<Unsupported>("{} does not take this file as it is in {}, and Ridge cannot convert {}", engine.name,
                      precision_name(wanted), settings_.refusal);
  }
  require_runnable();
  if (const std::exception_ptr& failure = answer_of(engine).failure) std::rethrow_exception(failure);
}

std::unique_ptr<Session> UnreadModel::start(Launch launch) {
  const Passage passage = launch.request.passage;
  return start_on(std::move(launch), passage.tokens > 0 ? passage_inputs(passage, vocabulary()) : inputs_);
}

std::unique_ptr<Session> UnreadModel::start_on(Launch launch, const std::vector<Tensor>& inputs) const {
  protocol::Load& load = launch.request;
  load.weights = file_.weights;
  load.batch = batch();
  load.input_names = load.passage.tokens > 0 ? passage_input_names() : names_of(sizes_.graph.inputs);
  load.tensors = output_names_;
  return std::make_unique<Session>(launch, inputs, output_names_.size());
}

Launch UnreadModel::launch_for_check(const Engine& engine) const {
  Launch launch{&engine, machine().cpus, time_limit(engine), request()};
  launch.request.precision = precision_name(precision());
  launch.request.threads = machine().usable_cpus();
  return launch;
}

const UnreadModel::Answer& UnreadModel::answer_of(const Engine& engine) {
  const auto [place, added] = answers_.try_emplace(&engine);
  Answer& answer = place->second;
  if (!added) return answer;
  try {
    const std::unique_ptr<Session> session = start(launch_for_check(engine));
    answer.outputs = session->outputs;
    session->run();
    answer.repeats = !outputs_differ(session->outputs, answer.outputs, Precision::f32);
  } catch (const std::runtime_error&) {
    answer.failure = std::current_exception();
  }
  return answer;
}

// As a selection among nearly equal scores does. Two right answers then differ too.
bool UnreadModel::magnifies_rounding(const Engine& engine, Precision wanted) {
  const std::unique_ptr<Session> session = start_on(launch_for_check(engine), perturbed(inputs_, wanted));
  return outputs_differ(session->outputs, answer_of(engine).outputs, wanted);
}

UnreadModel::Verdict UnreadModel::check(const Engine& engine, Precision wanted, const std::vector<Tensor>& outputs) {
  if (!answer_of(engine).repeats) return unchecked_since("two runs differ, as where a model draws random numbers");
  if (file_.outline && file_.outline->has_random_operators) return unchecked_since("the model draws random numbers");
  std::string_view obstacle = "no other framework here runs the file";
  std::string disagreement;
  for (const Engine* other : takers_) {
    if (other == &engine || !answer_of(*other).repeats) continue;
    const std::optional<AccuracyCheck> found = cross_check(outputs, answer_of(*other).outputs, wanted);
    if (!found) {
      obstacle = "the outputs hold no numbers to compare";
    } else if (found->holds()) {
      return {found, "checked against " + other->name};
    } else if (magnifies_rounding(*other, wanted)) {
      obstacle = "rounding alone changes the outputs too much";
    } else if (disagreement.empty()) {
      disagreement = fmt::format("wrong answer, here or in {0}: against {0} {1}", other->name, found->text());
    }
  }
  if (!disagreement.empty()) throw std::runtime_error(disagreement);
  return unchecked_since(obstacle);
}

}  // namespace ridge
