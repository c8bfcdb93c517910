// Generates freestanding C99 that makes the same calls as the c provider.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "graphs/execution/executor.h"
#include "graphs/execution/step.h"
#include "kernels/providers/c/call.h"
#include "support/cli/command.h"
#include "support/error.h"
#include "support/text.h"
#include "tools/compile/interface.h"
#include "tools/compile/source.h"

namespace ridge::compile {
namespace {

// A compiler needs gigabytes for an array this long.
constexpr Index kMostValues = Index{32} << 20;

// Estimates of the Thumb code that GCC 12 makes with -O2, in addition to the routines' own.
constexpr Index kHelperBytes = 400;  // find_patch, next_line and model.h's small functions
constexpr Index kCallBytes = 4;
constexpr Index kArgumentBytes = 5;

std::string record_literal(const c::StructValue& record) {
  constexpr std::size_t kLineLength = 100;
  std::string text = "{";
  std::size_t line_start = 0;
  for (const c::StructValue::Field& field : record.fields()) {
    if (text.size() > 1) text += text.size() - line_start > kLineLength ? ",\n   " : ", ";
    line_start = text.rfind('\n') + 1;
    const auto* real = std::get_if<float>(&field.value);
    text +=
        field.designator + " = " + (real != nullptr ? float_literal(*real) : std::to_string(std::get<0>(field.value)));
  }
  return text + "}";
}

class CWriter {
 public:
  CWriter(const Job& job, Plan plan) : job_(job), executor_(std::move(plan)), plan_(executor_.plan()) {}

  Generated write() {
    std::string layers;
    for (std::size_t i = 0; i < plan_.steps.size(); ++i) {
      const Index before = generated_.constants;
      const std::string calls = calls_of(plan_.steps[i], fmt::format("layer{}", i));
      layers += job_.has("profile") ? fmt::format("    case {}:\n{}      break;\n", i, calls) : calls;
      generated_.step_constants.push_back(generated_.constants - before);
    }
    const std::string ports = port_functions(job_, plan_, [&](SlotId slot) {
      return address(executor_.buffer(slot).data, {slot}, fmt::format("port{}", slot));
    });
    std::vector<std::string> files;
    for (const auto& [name, routine] : routines_) {
      files.emplace_back(routine->file);
      code_ += routine->code_bytes;
    }
    const std::string head = banner(job_.model_name);
    const std::string& section = job_.settings.text("arena_section");
    generated_.ram = std::max(plan_.host_arena_bytes, kFloatBytes);
    generated_.code = code_;
    generated_.sources = {"model.c", "weights.c"};
    generated_.artifacts = {
        {"model.c", head + fill_template("c_model.c.in",
                                         {{"prefix", job_.prefix},
                                          {"floats", std::to_string(generated_.ram / kFloatBytes)},
                                          {"alignment", job_.settings.text("arena_align")},
                                          {"section", section.empty() ? "" : fmt::format(", section(\"{}\")", section)},
                                          {"tables", tables_},
                                          {"ports", ports},
                                          {"run", run_function(layers)}})},
        {"kernels.h", head + "#include <stddef.h>\n" + inline_files(c::embedded_files(), files)},
        {"weights.h", head + "#include <stdint.h>\n\n" + declarations_},
        {"weights.c", head + "#include \"weights.h\"\n\n#include <math.h>\n" + std::move(weights_)}};
    return std::move(generated_);
  }

 private:
  std::string run_function(const std::string& layers) const {
    if (!job_.has("profile")) return fmt::format("int {}_run(void) {{\n{}  return 0;\n}}", job_.prefix, layers);
    return fmt::format(
        "int {0}_run_layer(int layer) {{\n  switch (layer) {{\n{1}    default:\n      return 1;\n  }}\n  return "
        "0;\n}}\n\n"
        "int {0}_run(void) {{\n  for (int layer = 0; layer < {2}; ++layer) {0}_run_layer(layer);\n  return 0;\n}}",
        job_.prefix, layers, plan_.steps.size());
  }

  std::string calls_of(const Step& step, const std::string& label) {
    const std::string indent(job_.has("profile") ? 6 : 2, ' ');
    std::vector<SlotId> slots = step.outputs;
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (!step.kernel->traits().packed.contains(i)) slots.push_back(step.inputs[i]);
    }
    if (step.scratch) slots.push_back(*step.scratch);
    std::string text = indent + step_comment(step) + "\n";
    for (const c::Call& call : c::list_calls(*step.kernel)) {
      routines_[call.routine->name] = call.routine;
      code_ += kCallBytes + kArgumentBytes * std::ssize(call.arguments);
      std::vector<std::string> arguments;
      for (const c::Argument& argument : call.arguments) {
        const auto* pointer = std::get_if<void*>(&argument);
        arguments.push_back(pointer != nullptr ? address(*pointer, slots, label)
                                               : define(*std::get<1>(argument), label));
      }
      text += fmt::format("{}{}({});\n", indent, call.routine->name, fmt::join(arguments, ", "));
    }
    return text;
  }

  // An expression for a pointer into one of these slots.
  std::string address(const void* pointer, const std::vector<SlotId>& slots, const std::string& label) {
    if (pointer == nullptr) return "NULL";
    for (const SlotId slot : slots) {
      const SlotId root = plan_.root(slot);
      const Slot& owner = plan_.slots[root];
      const auto offset = static_cast<Index>(reinterpret_cast<std::uintptr_t>(pointer) -
                                             reinterpret_cast<std::uintptr_t>(executor_.buffer(root).data));
      if (offset < 0 || offset >= owner.bytes()) continue;
      if (!owner.is_constant()) return fmt::format("AT({})", owner.offset + offset);
      if (!constants_.contains(root)) {
        const std::byte* bytes = owner.constant.bytes();
        constants_[root] = define({"constant", "float", {bytes, bytes + owner.bytes()}}, label);
      }
      return offset == 0 ? constants_[root] : fmt::format("({} + {})", constants_[root], offset / kFloatBytes);
    }
    fail<std::logic_error>("{} uses memory that is not its own", label);
  }

  // Returns the array's name.
  std::string define(const c::Data& data, const std::string& label) {
    std::string name = label + "_" + data.role;
    if (const int uses = ++names_[name]; uses > 1) name += std::to_string(uses);
    generated_.constants += round_up(std::ssize(data.bytes), kFloatBytes);
    if (!data.records.empty()) {
      tables_ += fmt::format("\nstatic const {} {}[] = {{\n", data.type, name);
      for (const c::StructValue& record : data.records) tables_ += fmt::format("  {},\n", record_literal(record));
      tables_ += "};\n";
      return name;
    }
    name = job_.prefix + "_" + name;
    const bool real = data.type == "float";
    const std::size_t count = data.bytes.size() / (real ? sizeof(float) : 1);
    declarations_ += fmt::format("extern const {} {}[{}];\n", data.type, name, count);
    weights_ += fmt::format("\nconst {} {}[{}] = ", data.type, name, count);
    weights_ += real ? array_literal(std::span(reinterpret_cast<const float*>(data.bytes.data()), count))
                     : array_literal(std::span(reinterpret_cast<const std::int8_t*>(data.bytes.data()), count));
    weights_ += ";\n";
    return name;
  }

  const Job& job_;
  Executor executor_;
  const Plan& plan_;
  Generated generated_;
  Index code_ = kHelperBytes;
  std::map<std::string_view, const c::Routine*> routines_;
  std::map<std::string, int> names_;
  std::map<SlotId, std::string> constants_;
  std::string tables_;
  std::string declarations_;
  std::string weights_;
};

Planning plan_for_c(const Settings& settings) {
  const std::string& written = settings.text("arena_align");
  const Index alignment = parse_number<Index>(written).value_or(0);
  if (alignment < kFloatBytes || alignment > 4096 || !std::has_single_bit(static_cast<std::size_t>(alignment)) ||
      written != std::to_string(alignment)) {
    fail("arena_align: '{}' is not a power of two from 4 to 4096", written);
  }
  const std::string& section = settings.text("arena_section");
  if (section != safe_name(section, ".")) fail("arena_section: '{}' is not the name of a section", section);
  const std::string overwrite = lower_case(settings.text("overwrite_inputs"));
  if (overwrite != "true" && overwrite != "false") fail("overwrite_inputs: '{}' is neither true nor false", overwrite);
  return {.rules = {.alignment = alignment, .overwrites_inputs = overwrite == "true"}};
}

}  // namespace

Backend c_backend() {
  return {.name = "c",
          .summary = "freestanding C99, with no heap and nothing beyond libm",
          .features = {"selftest", "benchmark", "profile", "int8"},
          .platforms = {"host", "cortex-m4", "espidf"},
          .own_keys = {{"arena_align", "16", "the alignment of the arena and its tensors, in bytes"},
                       {"arena_section", "", "the linker's section for the arena"},
                       {"overwrite_inputs", "false", "true saves RAM; the inputs must then be filled before each run"}},
          .planning = plan_for_c,
          .generate = [](const Job& job, Plan plan) { return CWriter(job, std::move(plan)).write(); },
          .most_weights = kMostValues};
}

}  // namespace ridge::compile
