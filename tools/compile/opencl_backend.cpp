// Generates C that enqueues the same kernels as the opencl provider, with their programs as source and as binaries.
#include <fmt/format.h>

#include <algorithm>

#include "graphs/execution/executor.h"
#include "graphs/execution/step.h"
#include "kernels/providers/opencl/launch_description.h"
#include "support/cli/command.h"
#include "support/error.h"
#include "support/system/machine.h"
#include "tools/compile/interface.h"
#include "tools/compile/source.h"
#include "tools/compile/weights_file.h"

namespace ridge::compile {
namespace {

// A table of shipped/opencl_host.h. C has no empty arrays, so it ends with a row of zeros.
struct Rows {
  Index add(const std::string& row) {
    text += fmt::format("  {},\n", row);
    return count++;
  }
  std::string definition(std::string_view type, std::string_view name) const {
    return fmt::format("\nstatic const {} {}[] = {{\n{}  {{0}},\n}};\n", type, name, text);
  }

  std::string text;
  Index count = 0;
};

class OpenclWriter {
 public:
  OpenclWriter(const Job& job, Plan plan) : job_(job), executor_(std::move(plan)), plan_(executor_.plan()) {}

  Generated write() {
    for (SlotId slot = 0; slot < plan_.slots.size(); ++slot) {
      const Slot& root = plan_.slots[plan_.root(slot)];
      if (root.device != nullptr && !root.is_constant()) arena_buffers_.insert(executor_.buffer(slot).memory);
    }
    generated_.ram = plan_.host_arena_bytes;
    std::vector<Index> starts = {0};
    for (const Step& step : plan_.steps) {
      const Index before = file_.size();
      commands_.text += fmt::format("  {}\n", step_comment(step));
      add_commands(step);
      starts.push_back(commands_.count);
      generated_.step_constants.push_back(file_.size() - before);
    }
    const auto address = [&](SlotId slot) {
      const Slot& root = plan_.slots[plan_.root(slot)];
      if (!root.is_constant()) return fmt::format("(state.host + {})", host_offset(slot));
      const std::span values(root.constant.floats(), element_count(root.shape));
      constant_ports_ += fmt::format("\nstatic const float port{}[] = {};\n", slot, array_literal(values));
      return fmt::format("port{}", slot);
    };
    const std::string ports = port_functions(job_, plan_, address);
    const std::string run_layer = fmt::format(
        "\nint {}_run_layer(int layer) {{\n  static const int starts[] = {{{}}};\n"
        "  return layer < 0 || layer >= {} || run_commands(&state, &model, starts[layer], starts[layer + 1]);\n}}\n",
        job_.prefix, fmt::join(starts, ", "), plan_.steps.size());
    const DeviceInfo& device = plan_.runtime->device->info();
    Artifact cache{"cl-compiled-program.bin", opencl::encode_program_cache(binaries_), true};
    generated_.constants = file_.size() + std::ssize(cache.bytes);
    WeightsFile::Finished weights = std::move(file_).finish();
    const std::string tables = programs_.definition("program", "programs") + buffers_.definition("buffer", "buffers") +
                               arguments_.definition("argument", "arguments") +
                               commands_.definition("command", "commands") + constant_ports_;
    generated_.artifacts.push_back(
        {"model.c", banner(job_.model_name) +
                        fill_template("opencl_model.c.in",
                                      {{"prefix", job_.prefix},
                                       {"tables", tables},
                                       {"counts", fmt::format("programs, {}, buffers, {}, arguments, commands, {}",
                                                              programs_.count, buffers_.count, commands_.count)},
                                       {"device", fmt::format("{}, {}", string_literal(device.name),
                                                              device.is_cpu() ? device.compute_units : 0)},
                                       {"host_bytes", std::to_string(plan_.host_arena_bytes)},
                                       {"weights", weights.arguments},
                                       {"run_layer", job_.has("profile") ? run_layer : ""},
                                       {"ports", ports}})});
    generated_.artifacts.push_back(
        {"opencl_host.h", banner(job_.model_name) + inline_files(embedded_files(), {"opencl_host.h"})});
    generated_.artifacts.push_back(std::move(cache));
    generated_.artifacts.push_back(std::move(weights.artifact));
    generated_.sources = {"model.c"};
    generated_.cmake = fill_template("opencl.cmake.in", {});
    generated_.counters = {"programs_built", "programs_cached"};
    return std::move(generated_);
  }

 private:
  Index host_offset(SlotId slot) const { return plan_.slots[plan_.root(slot)].offset + plan_.offset_in_root(slot); }

  void add_commands(const Step& step) {
    const Device* target = plan_.slots[step.output()].device;
    if (target != plan_.slots[step.inputs[0]].device) {
      const bool to_device = target != nullptr;
      const Buffer there = executor_.buffer(to_device ? step.output() : step.inputs[0]);
      commands_.add(fmt::format("{{.kind = {}, .buffer = {}, .offset = {}, .host_offset = {}, .bytes = {}}}",
                                to_device ? "UPLOAD" : "DOWNLOAD", buffer_of(*there.memory), there.offset,
                                host_offset(to_device ? step.inputs[0] : step.output()),
                                plan_.slots[step.output()].bytes()));
      return;
    }
    for (const opencl::LaunchDescription& launch : opencl::list_launches(*step.kernel)) {
      if (launch.checks_indices) {
        fail<Unsupported>("layer '{}': the opencl backend cannot check indices that are computed", step.layer);
      }
      const Index first = arguments_.count;
      for (const opencl::LaunchDescription::Argument& argument : launch.arguments) {
        arguments_.add(argument.memory != nullptr
                           ? fmt::format("{{.buffer = {}}}", buffer_of(*argument.memory))
                           : fmt::format("{{.count = {}, .words = (const cl_int[]){{{}}}}}", argument.words.size(),
                                         fmt::join(argument.words, ", ")));
      }
      commands_.add(fmt::format(
          "{{.kind = LAUNCH, .program = {}, .first_argument = {}, .argument_count = {}, .items = {{{}}}, .group = {}}}",
          program_of(launch), first, launch.arguments.size(), fmt::join(launch.items, ", "), launch.group));
    }
  }

  Index buffer_of(const DeviceMemory& memory) {
    const auto [entry, is_new] = buffer_numbers_.try_emplace(&memory, buffers_.count);
    if (!is_new) return entry->second;
    generated_.ram += memory.bytes();
    Index contents = 0;
    if (!arena_buffers_.contains(&memory)) {
      std::vector<std::byte> bytes(memory.bytes());
      memory.download(0, bytes);
      plan_.runtime->finish();
      contents = file_.add(bytes);
    }
    return buffers_.add(fmt::format("{{.bytes = {}, .contents = {}}}", memory.bytes(), contents));
  }

  Index program_of(const opencl::LaunchDescription& launch) {
    const opencl::ProgramKey& key = launch.key;
    const auto known = std::ranges::find(binaries_, key, &opencl::StoredProgram::key);
    if (known != binaries_.end()) return known - binaries_.begin();
    binaries_.push_back({key, 0, launch.binary()});
    const std::string file = key.program + ".cl";
    if (std::ranges::count(generated_.artifacts, file, &Artifact::name) == 0)
      generated_.artifacts.push_back({file, launch.source()});
    return programs_.add(fmt::format("{{{}, {}, {}}}", string_literal(key.program), string_literal(key.source_hash),
                                     string_literal(key.options)));
  }

  const Job& job_;
  Executor executor_;
  const Plan& plan_;
  Generated generated_;
  WeightsFile file_;
  std::set<const DeviceMemory*> arena_buffers_;  // every other buffer holds constants
  std::map<const DeviceMemory*, Index> buffer_numbers_;
  std::vector<opencl::StoredProgram> binaries_;
  Rows programs_;
  Rows buffers_;
  Rows arguments_;
  Rows commands_;
  std::string constant_ports_;
};

Planning plan_for_opencl(const Settings& settings) {
  const std::string& threads = settings.text("threads");
  return {threads.empty() ? machine().usable_cpus() : parse_count("threads", threads, kMaxThreads),
          {.device = settings.text("device")}};
}

}  // namespace

Backend opencl_backend() {
  return {
      .name = "opencl",
      .summary = "C99 host code, the kernels' source, and their compiled programs",
      .features = {"selftest", "benchmark", "profile", "autotuned"},
      .platforms = {"host"},
      .own_keys = {{"device", "", "an index or a name from 'ridge info'; by default the first GPU, or else the first"},
                   {"threads", "", "the most cores of a CPU device; by default all that are usable"}},
      .planning = plan_for_opencl,
      .generate = [](const Job& job, Plan plan) { return OpenclWriter(job, std::move(plan)).write(); }};
}

}  // namespace ridge::compile
