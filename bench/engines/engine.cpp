#include "bench/engines/engine.h"

#include <fmt/format.h>

#include "bench/engines/installation.h"
#include "bench/engines/own_python.h"
#include "bench/worker/worker.h"
#include "graphs/precision/calibration.h"
#include "kernels/core/integer.h"
#include "kernels/providers/registry.h"
#include "kernels/validation/kernel_case.h"
#include "models/formats/common/format.h"
#include "models/language/decoder_graph.h"
#include "support/error.h"
#include "support/system/machine.h"
#include "support/text.h"

namespace ridge {
namespace {

std::vector<Engine> make_table() {
  std::vector<Engine> table;
  for (const Provider& provider : providers()) {
    table.push_back({provider.name, &provider});
    table.back().uses_tuning_records = provider.has_device() && provider.list_variants;
  }
  const Provider& simd = find_provider("simd");
  table.push_back({.name = "auto", .provider = &simd, .uses_tuning_records = true});
  for (const Framework& framework : frameworks()) {
    table.push_back({.name = framework.name, .framework = &framework});
  }
  return table;
}

bool has_dynamic_kernels(const Provider& provider) {
  if (provider.has_device()) return false;
  const KernelCase work = seeded_case(make_problem(DynamicGemm(), {{1, 1}}), false);
  try {
    provider.prepare({work.problem, with_integer_weights(work.parameters, 1), Threads(1), {Layout::channels_first}});
    return true;
  } catch (const Unsupported&) {
    return false;
  }
}

// A provider or a format that lacks it would have to imitate dynamic int8 in real numbers, which is slower than f32.
bool loses_dynamic_int8(const Engine& engine, const ModelFile& file, Precision precision) {
  if (precision != Precision::int8 || !file.is_dynamic) return false;
  return engine.framework != nullptr ? file.formats_without_its_int8.contains(engine.framework->format)
                                     : !has_dynamic_kernels(*engine.provider);
}

// Without kernels of its own for them, a provider runs a language model's layers as any others, on weights in f32.
bool has_for_language(const Engine& engine, Precision precision) {
  if (precision == Precision::int8 || !engine.runs_language_models()) return false;
  return precision == Precision::f32 || engine.framework != nullptr || engine.provider->has_language_kernels;
}

void require_for_language(const Engine& engine, Precision precision, const ModelFile& file) {
  if (!engine.runs_language_models()) fail<Unsupported>("Ridge gives {} no language models", engine.name);
  if (precision == Precision::int8)
    fail<Unsupported>("a language model is quantised in blocks, as in q8_0, and not in int8");
  if (!has_for_language(engine, precision)) fail<Unsupported>("{} runs a language model only in f32", engine.name);
  const Index bytes = stored_size(storage_type(precision), file.language_weights);
  if (precision != file.precision && bytes > memory_bytes() / 2) {
    fail<Unsupported>("in {} its weights would take {} MB, which is over half the memory", precision_name(precision),
                      bytes / 1'000'000);
  }
}

}  // namespace

std::optional<std::string> Engine::version() const {
  if (provider != nullptr) return provider->available() ? std::optional(provider->version) : std::nullopt;
  return has_own_python() ? own_framework(*framework).version : installed_version(*framework);
}

bool Engine::has_own_python() const { return framework != nullptr && !own_python(*framework).empty(); }

bool Engine::has(Precision precision) const {
  return provider != nullptr ? provider->has(precision) : std::ranges::count(framework->precisions, precision) > 0;
}

bool Engine::runs_file_as_it_is(const ModelFile& file, Precision precision) const {
  if (framework == nullptr || framework->format != file.format || !file.rewrite_reason.empty()) return false;
  if (framework->has_language_models()) return precision == file.precision;
  if (is_16_bit(precision) && file.precision == Precision::f32) return has(precision);  // it converts the file
  if (precision != file.precision) return false;
  // Ridge cannot write f16, so there would be no fallback if the framework refused the resized file.
  if (precision == Precision::f16 && file.fixes_other_sizes) return false;
  return has(precision) || std::ranges::count(framework->file_precisions, precision) > 0;
}

Precision Engine::precision_for(const ModelFile& file, AskedPrecision asked) const {
  if (asked) return *asked;
  if (file.is_language_model()) return has_for_language(*this, file.precision) ? file.precision : Precision::f32;
  if (runs_file_as_it_is(file, file.precision)) return file.precision;
  const Precision own = file.reproducible_precision(file.precision);
  const bool needs_the_file = own == Precision::f16 && framework != nullptr && framework->format == file.format;
  return has(own) && !needs_the_file && !loses_dynamic_int8(*this, file, own) ? own : Precision::f32;
}

void Engine::require(Precision precision, const ModelFile& file) const {
  if (framework == nullptr && !available()) fail<Unsupported>("{} is not in this build of Ridge", name);
  if (has_own_python() && !available()) throw Unsupported(own_framework(*framework).problem);
  if (!available()) fail<Unsupported>("{0} is not installed; run 'ridge engines install {0}'", name);
  if (file.is_language_model()) return require_for_language(*this, precision, file);
  if (framework != nullptr && framework->has_language_models()) fail<Unsupported>("{} runs only language models", name);
  if (is_in_blocks(precision))
    fail<Unsupported>("only a language model has its weights in {}", precision_name(precision));
  if (provider != nullptr) {
    provider->require(precision);
    if (loses_dynamic_int8(*this, file, precision)) fail<Unsupported>("{} has no kernels for dynamic int8", name);
    return;
  }
  if (!has(precision) && !runs_file_as_it_is(file, precision)) {
    fail<Unsupported>("Ridge does not run {} in {}", name, precision_name(precision));
  }
  if (loses_dynamic_int8(*this, file, precision)) {
    fail<Unsupported>("the file is in dynamic int8, which Ridge does not write in the {} format", framework->format);
  }
}

IntegerRules Engine::integer_rules(Precision precision) const {
  if (precision != Precision::int8) return {};
  if (provider != nullptr) return {false, provider->weight_bits, provider->symmetric_weights};
  return {framework->written_format().integers == Format::Integers::symmetric, framework->weight_bits};
}

Model Engine::prepared(Model model, Precision precision, const Ranges& ranges) const {
  if (model.language != nullptr) return in_language_precision(std::move(model), precision);
  if (framework != nullptr && is_16_bit(precision)) precision = Precision::f32;
  model.graph = in_precision(std::move(model.graph), precision, ranges, integer_rules(precision));
  return model;
}

std::vector<std::string> Engine::worker_command() const {
  return framework != nullptr ? framework_worker_command(*framework) : provider_worker_command();
}

const std::vector<Engine>& engines() {
  static const std::vector<Engine> table = make_table();
  return table;
}

std::string tunable_engines_text() {
  std::vector<std::string> names;
  for (const Engine& engine : engines()) {
    if (engine.uses_tuning_records) names.push_back(engine.name);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace ridge
