// Generates C++ that prepares the simd provider's kernels as the plan has them, and ships those kernels' sources.
#include <fmt/format.h>

#include <algorithm>

#include "graphs/execution/step.h"
#include "kernels/core/integer.h"
#include "kernels/core/loops.h"
#include "kernels/providers/simd/common/blocking.h"
#include "kernels/providers/simd/peaks.h"
#include "kernels/providers/simd/sources.h"
#include "support/cli/command.h"
#include "support/text.h"
#include "tools/compile/interface.h"
#include "tools/compile/literals.h"
#include "tools/compile/source.h"
#include "tools/compile/weights_file.h"

namespace ridge::compile {
namespace {

// Whether a step's tensors are all f32, but for indices that its kernel has packed, and its arithmetic too.
bool is_plain_f32(const Step& step) {
  const auto has_typed_kernel = []<class Operator>(const Operator&) {
    return AnyOf<Operator, DynamicGemm, DynamicConv, CumSum, Scatter, Modulo, Cast>;
  };
  if (std::visit(has_typed_kernel, step.problem.op)) return false;
  const std::vector<Encoding>& encodings = step.problem.encodings;
  for (std::size_t i = 0; i < encodings.size(); ++i) {
    const bool is_packed_index = is_index_input(step.problem.op, i) && step.kernel->traits().packed.contains(i);
    if (encodings[i].type != DataType::f32 && !is_packed_index) return false;
  }
  return true;
}

// The function that prepares a step's kernel, and links the least beside it.
std::string preparer_of(const Step& step) {
  if (!is_plain_f32(step)) return "prepare_any";
  // Gather's own function is in typed/, for the sake of computed indices.
  if (std::holds_alternative<Gather>(step.problem.op)) return "prepare_movement";
  return fmt::format("prepare_f32<{}>", struct_name(step.problem.op));
}

// Whether a shipped file is needed by prepare_any alone.
bool serves_other_types(std::string_view file) {
  return file.starts_with("kernels/providers/simd/quantized/") || file.starts_with("kernels/providers/simd/typed/") ||
         file == "kernels/providers/simd/dispatch.cpp";
}

class SimdWriter {
 public:
  SimdWriter(const Job& job, Plan plan) : job_(job), plan_(std::move(plan)) {}

  Generated write() {
    const Index constants_start = file_.size();
    for (SlotId id = 0; id < plan_.slots.size(); ++id) {
      const Slot& slot = plan_.slots[id];
      if (!slot.is_constant()) continue;
      constants_[id] = plan_.host_arena_bytes +
                       file_.add({slot.constant.bytes(), static_cast<std::size_t>(slot.bytes())}) - constants_start;
    }
    const Index constant_bytes = file_.size() - constants_start;
    generated_.ram = plan_.host_arena_bytes + constant_bytes;
    std::string layers;
    std::string list;
    for (std::size_t i = 0; i < plan_.steps.size(); ++i) {
      const Index before = file_.size();
      layers += fmt::format("\n{}\nLayer layer{}() {{\n  return {};\n}}\n", step_comment(plan_.steps[i]), i,
                            layer_literal(plan_.steps[i]));
      list += fmt::format("{}layer{},", i % 10 == 0 ? "\n        " : " ", i);
      generated_.step_constants.push_back(file_.size() - before);
    }
    generated_.constants = file_.size();
    WeightsFile::Finished weights = std::move(file_).finish();
    const std::string count = std::to_string(plan_.steps.size());
    const std::string run_layer = fmt::format(
        "\nint {}_run_layer(int layer) {{\n  if (network == nullptr || layer < 0 || layer >= {}) return 1;\n"
        "  network->run(layer, layer + 1);\n  return 0;\n}}\n",
        job_.prefix, count);
    const auto address = [&](SlotId slot) { return fmt::format("network->at({})", offset_of(slot)); };
    generated_.artifacts = {
        {"model.cpp",
         banner(job_.model_name) +
             fill_template("simd_model.cpp.in", {{"prefix", job_.prefix},
                                                 {"layers", layers},
                                                 {"weights", weights.arguments},
                                                 {"threads", std::to_string(plan_.runtime->threads.count())},
                                                 {"arena", std::to_string(plan_.host_arena_bytes)},
                                                 {"constants", fmt::format("{}, {}", constants_start, constant_bytes)},
                                                 {"list", list},
                                                 {"count", count},
                                                 {"run_layer", job_.has("profile") ? run_layer : ""},
                                                 {"ports", port_functions(job_, plan_, address)}})}};
    generated_.artifacts.push_back(std::move(weights.artifact));
    add_library();
    return std::move(generated_);
  }

 private:
  void add_library() {
    generated_.sources = {"model.cpp"};
    generated_.cmake = fill_template("simd.cmake.in", {{"target", upper_case(simd::instruction_set())}});
    for (const std::string name : {"files.h", "layers.h", "layers.cpp"}) {
      generated_.artifacts.push_back({"ridge/" + name, std::string(embedded_files().at(name))});
    }
    const bool only_f32 = std::ranges::all_of(plan_.steps, is_plain_f32);
    auto files = simd::embedded_files();
    files.insert(simd::fp16::embedded_files().begin(), simd::fp16::embedded_files().end());
    for (const auto& [name, text] : files) {
      if (only_f32 && serves_other_types(name)) continue;
      generated_.artifacts.push_back({fmt::format("ridge/{}", name), std::string(text)});
    }
    generated_.artifacts.push_back(
        {"ridge/kernels/providers/simd/common/blocking.cpp",
         fmt::format("// The block sizes are those of the machine that the model was compiled on.\n"
                     "#include \"kernels/providers/simd/common/blocking.h\"\n\n"
                     "ridge::Index ridge::simd::l2_floats() {{ return {}; }}\n",
                     simd::l2_floats())});
  }

  Index offset_of(SlotId slot) const {
    const SlotId root = plan_.root(slot);
    return (plan_.slots[root].is_constant() ? constants_.at(root) : plan_.slots[root].offset) +
           plan_.offset_in_root(slot);
  }

  // The layouts are the kernel's, since the slot that stands for a packed input has none of its own.
  std::string places_literal(const std::vector<SlotId>& slots, const std::vector<Layout>& layouts) const {
    std::vector<std::string> places(slots.size());
    for (std::size_t i = 0; i < slots.size(); ++i) {
      places[i] =
          fmt::format("{{{}, {}, {}}}", offset_of(slots[i]), plan_.slots[slots[i]].pixel_stride, literal(layouts[i]));
    }
    return fmt::format("{{{}}}", fmt::join(places, ", "));
  }

  std::string layer_literal(const Step& step) {
    const KernelTraits& traits = step.kernel->traits();
    const bool in_place = traits.in_place && plan_.root(step.inputs[*traits.in_place]) == plan_.root(step.output());
    const std::string algorithm = step.recipe.algorithm.empty() && is_plain_f32(step)
                                      ? step.provider->variants(step.problem, *plan_.runtime)[0].name
                                      : step.recipe.algorithm;
    const std::string stored = store_weights(step);
    const std::string packed = store_packed_inputs(step);
    return fmt::format(
        "{{.prepare = simd::{},\n          .problem = {},\n          .algorithm = {},\n          .arriving = {},\n"
        "          .inputs = {},\n          .outputs = {},\n"
        "          .scratch_offset = {}, .scratch_bytes = {}, .strided = {}, .in_place = {},\n"
        "          .stored = {}, .packed = {}, .chain_step = {}, .feeds_next = {}}}",
        preparer_of(step), literal(step.problem), string_literal(algorithm), literal(step.recipe.arriving),
        places_literal(step.inputs, traits.inputs),
        places_literal(step.outputs, std::vector(step.outputs.size(), traits.output)),
        step.scratch ? offset_of(*step.scratch) : 0, traits.scratch_bytes, traits.strided,
        in_place ? std::to_string(*traits.in_place) : "std::nullopt", stored, packed, step.chain_step,
        plan_.slots[step.output()].is_ring());
  }

  template <class Element>
  Index add(const std::vector<Element>& values) {
    return file_.add(std::as_bytes(std::span(values)));
  }

  // These two put a step's constants into the file.
  std::string store_packed_inputs(const Step& step) {
    std::vector<std::string> entries;
    for (const std::size_t input : step.kernel->traits().packed) {
      const Constant& constant = step.recipe.parameters.constant_inputs.at(input);
      std::vector<std::byte> bytes(stored_size(constant.type(), constant.size()));
      constant.pack(bytes.data());
      generated_.ram += std::ssize(bytes);
      entries.push_back(fmt::format("{{{}, {}}}", input, add(bytes)));
    }
    return fmt::format("{{{}}}", fmt::join(entries, ", "));
  }

  std::string store_weights(const Step& step) {
    const Parameters& parameters = step.recipe.parameters;
    if (!parameters.weights) return "std::nullopt";
    const KernelTraits& traits = step.kernel->traits();
    generated_.ram += (traits.transformed ? traits.transformed->weights : parameters.weights->size()) *
                      traits.weight_bytes.value_or(stored_size(storage_type(step.problem.precision)));
    const std::string bias = parameters.bias ? std::to_string(add(parameters.bias->values())) : "std::nullopt";
    const bool is_dynamic = is_composite(step.problem.op) && parameters.quantization;
    if (!is_dynamic && !is_integer(step.problem, parameters)) {
      return fmt::format("Stored{{{}, {}}}", add(parameters.weights->values()), bias);
    }
    Quantization quantization = parameters.quantization.value().as_signed();
    const Index weights = add(stored_bytes(*parameters.weights, quantization, 0));
    const Index channels = parameters.weights->shape()[0];
    const Index scales = add(channel_scales(quantization, channels));
    quantization.zero_points.resize(channels, quantization.zero_points[0]);
    return fmt::format("Stored{{{}, {}, {}, {}, {}, {}, {}}}", weights, bias, channels, scales,
                       add(quantization.zero_points), quantization.lowest, quantization.highest);
  }

  const Job& job_;
  Plan plan_;
  Generated generated_;
  WeightsFile file_;
  std::map<SlotId, Index> constants_;  // their offsets, past the planned arena
};

}  // namespace

Backend simd_backend() {
  return {.name = "simd",
          .summary = "C++20 that calls Ridge's own kernels, with their sources",
          .features = {"selftest", "benchmark", "profile", "int8", "autotuned"},
          .platforms = {"host"},
          .own_keys = {{"threads", "1", "the number of threads"}},
          .planning =
              [](const Settings& settings) {
                return Planning{parse_count("threads", settings.text("threads"), kMaxThreads)};
              },
          .generate = [](const Job& job, Plan plan) { return SimdWriter(job, std::move(plan)).write(); }};
}

}  // namespace ridge::compile
