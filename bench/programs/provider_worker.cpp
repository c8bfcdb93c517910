#include "bench/programs/provider_worker.h"

#include <fmt/format.h>
#include <unistd.h>

#include <set>
#include <thread>

#include "bench/engines/engine.h"
#include "bench/hardware/transcendentals.h"
#include "bench/kernels/kernel_timing.h"
#include "bench/programs/loaded_network.h"
#include "bench/validation/language_check.h"
#include "bench/validation/network_check.h"
#include "bench/worker/model_options.h"
#include "bench/worker/protocol.h"
#include "bench/worker/worker.h"
#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "graphs/passes/optimize.h"
#include "kernels/core/descriptor.h"
#include "kernels/core/f32_fallback.h"
#include "kernels/core/work.h"
#include "models/loading.h"
#include "support/cli/console.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/io/npy.h"
#include "support/system/machine.h"
#include "support/system/resident.h"
#include "support/text.h"

namespace ridge {
namespace {

// The algorithms of the steps that have MACs. One that is not the engine's own is named with its provider.
std::string list_algorithms(const Plan& plan, const Provider& own) {
  std::set<std::string> names;
  std::set<std::string> remarks;
  for (const Step& step : plan.steps) {
    if (step.problem.macs() == 0) continue;
    if (const std::string& remark = step.kernel->traits().remark; !remark.empty()) remarks.insert("; " + remark);
    names.insert((step.provider == &own ? "" : step.provider->name + "/") + step.kernel->traits().algorithm);
  }
  const Index tuned = std::ranges::count(plan.steps, true, &Step::tuned);
  return fmt::format("{}{}{}", fmt::join(names, ", "), fmt::join(remarks, ""),
                     tuned > 0 ? fmt::format("; tuned layers: {}", tuned) : "");
}

// What a plan in f16 keeps in f32, for a provider that does so.
std::string list_widened(const Plan& plan) {
  Index weights = 0;
  Index halves = 0;
  for (const Step& step : plan.steps) {
    const Shape shape = weight_shape(step.problem.op, step.problem.inputs[0]);
    if (shape.empty()) continue;
    weights += element_count(shape);
    if (step.problem.precision == Precision::f16) halves += element_count(shape);
  }
  if (halves == weights) return "";
  return fmt::format("{}; f32 tensors; f16 weights, {}% of them held as f32",
                     halves == 0 ? fmt::format("; {}", kF32Arithmetic) : "", 100 * (weights - halves) / weights);
}

protocol::Layer describe_step(const LoadedNetwork& network, const Step& step, bool has_passage) {
  const Plan& plan = network.plan();
  const Problem& problem = step.problem;
  Work work = network.work_of(step);
  // A ring stays in the cache, so the tensor that it stands for bounds nothing.
  for (const SlotId id : {step.inputs[0], step.output()}) {
    const Slot& slot = plan.slots[id];
    if (slot.is_ring())
      work.tensor_bytes -= std::min(element_count(slot.shape) * slot.encoding.bytes(), work.tensor_bytes);
  }
  const auto* conv = std::get_if<Conv>(&problem.op);
  return {
      .name = step.layer,
      .kind = std::string(conv != nullptr && conv->is_depthwise(problem.inputs[0]) ? "depthwise" : op_name(problem.op)),
      .provider = step.provider->name,
      .algorithm = step.kernel->traits().algorithm,
      .problem = has_descriptor(problem) ? descriptor_text(problem) : shape_text(problem.output),
      .fused = step.fused,
      .macs = has_passage && problem.macs() > 0 ? work.operations / 2 : problem.macs(),
      .operations = work.operations,
      .tensor_bytes = work.tensor_bytes,
      .weight_bytes = work.weight_bytes,
      .transcendentals = count_transcendentals(problem)};
}

std::vector<Tensor> read_arrays(const std::vector<std::string>& files) {
  std::vector<Tensor> arrays(files.size());
  std::ranges::transform(files, arrays.begin(), read_npy);
  return arrays;
}

class ProviderServer : public protocol::Server {
 public:
  protocol::Load::Reply serve(const protocol::Load& request) override {
    const Engine& engine = find_named(engines(), "engine", request.engine);
    provider_ = engine.provider;
    if (provider_ == nullptr) fail("{} is not one of Ridge's own engines", request.engine);
    const Precision precision = parse_precision(request.precision);
    provider_->require(precision);
    has_passage_ = request.passage.tokens > 0;
    machine();  // probing it is no part of loading

    const Choices choices{request.algorithm,
                          request.device,
                          request.program_cache,
                          request.records,
                          Optimisations::all_but(request.without),
                          request.threads};
    if (!choices.optimisations.has(Optimisation::huge_pages)) disable_huge_pages();
    const Index idle_bytes = resident_bytes();
    const Stopwatch stopwatch;
    ModelOptions options = model_options(request);
    if (has_passage_) options.sizes = sizes_for(request.passage, *provider_);
    Graph graph =
        engine.prepared(with_logits(load_model(request.model, options)).model, precision, request.ranges).graph;
    Plan plan = lower(optimize(std::move(graph), choices.optimisations), *provider_, request.threads, choices);
    double seconds = stopwatch.seconds();

    // Here, so that the bytes of their files add neither to the arena nor to the weights being packed.
    const std::vector<Tensor> inputs = read_arrays(request.inputs);
    const Stopwatch binding;
    const Plan& bound = network_.emplace(std::move(plan), request.passage).plan();
    seconds += binding.seconds();
    network().set_inputs(inputs);
    protocol::Load::Reply reply{seconds, bound.arena_bytes(), idle_bytes, list_algorithms(bound, *provider_)};
    reply.cache_bytes = bound.state_bytes();
    if (precision == Precision::f16 && provider_->widens_f16 && !has_passage_) reply.algorithms += list_widened(bound);
    if (const Device* used = device()) {
      reply.compute_units = used->info().compute_units;
      reply.programs_built = used->program_counts().built;
      reply.programs_cached = used->program_counts().cached;
    }
    return reply;
  }

  protocol::RunOnce::Reply serve(const protocol::RunOnce& request) override {
    if (!request.inputs.empty()) network().set_inputs(read_arrays(request.inputs));
    const double seconds = time_one_run();
    const std::vector<Tensor> outputs = network().outputs();
    for (std::size_t i = 0; i < outputs.size(); ++i) write_npy(request.outputs.at(i), outputs[i]);
    return {seconds};
  }

  protocol::Repeat::Reply serve(const protocol::Repeat& request) override {
    getsid(0);
    for (Index run = 0; run < request.runs; ++run) kernel_ ? kernel_->run() : network().run();
    getsid(0);
    return {request.runs};
  }

  protocol::WarmUp::Reply serve(const protocol::WarmUp& request) override {
    double total = 0;
    double in_fallbacks = 0;
    for (Index run = 0; run < request.runs; ++run) {
      const std::vector<double> seconds = network().run_timing_steps();
      for (std::size_t i = 0; i < seconds.size(); ++i) {
        total += seconds[i];
        if (network().plan().steps[i].provider != provider_) in_fallbacks += seconds[i];
      }
    }
    return {total > 0 ? in_fallbacks / total : 0};
  }

  protocol::Time::Reply serve(const protocol::Time& request) override {
    std::vector<double> seconds(request.runs);
    const double cpu_before = process_cpu_seconds();
    double kernel_seconds = 0;
    for (Index run = 0; run < request.runs; ++run) {
      if (request.profiles) device()->start_profile();
      const double due = request.start + static_cast<double>(run) * request.period;
      seconds[run] = request.period > 0 ? time_from(due) : time_one_run();
      if (request.profiles) kernel_seconds += device()->end_profile();
    }
    const double cpu_seconds = process_cpu_seconds() - cpu_before;
    return {std::move(seconds), cpu_seconds, peak_resident_bytes(), kernel_seconds};
  }

  protocol::Profile::Reply serve(const protocol::Profile& request) override {
    protocol::Profile::Reply reply;
    for (const Step& step : network().plan().steps)
      reply.layers.push_back(describe_step(network(), step, has_passage_));
    network().run();  // the harness has had the CPUs since the last request
    for (Index run = 0; run < request.runs; ++run) {
      reply.seconds.push_back(time_one_run());
      reply.layer_seconds.push_back(network().run_timing_steps());
    }
    return reply;
  }

  protocol::LoadKernel::Reply serve(const protocol::LoadKernel& request) override {
    const KernelJob job = from_request(request);
    const ReferenceOutputs references{read_npy(request.expected),
                                      request.expected_in_f32.empty() ? Tensor() : read_npy(request.expected_in_f32)};
    return kernel_.emplace(job, job.seeded(), [&]() -> const ReferenceOutputs& { return references; }).loaded();
  }

  protocol::TimeKernel::Reply serve(const protocol::TimeKernel& request) override {
    if (!kernel_) fail("no kernel is loaded");
    return kernel_->time(request.runs);
  }

 private:
  LoadedNetwork& network() {
    if (!network_) fail("no model is loaded");
    return *network_;
  }

  Device* device() { return network().plan().runtime->device; }

  double time_one_run() {
    LoadedNetwork& loaded = network();
    const Stopwatch stopwatch;
    loaded.run();
    return stopwatch.seconds();
  }

  double time_from(double due) {
    std::this_thread::sleep_for(std::chrono::duration<double>(due - monotonic_seconds()));
    network().run();
    return monotonic_seconds() - due;
  }

  std::optional<TimedKernel> kernel_;
  const Provider* provider_ = nullptr;
  std::optional<LoadedNetwork> network_;
  bool has_passage_ = false;
};

}  // namespace

int provider_worker_main() {
  Channel channel{FileDescriptor(kWorkerChannel)};
  silence_progress();
  ProviderServer server;
  while (const std::optional<std::string> request = channel.receive()) channel.send(protocol::answer(server, *request));
  return kExitFine;
}

}  // namespace ridge
