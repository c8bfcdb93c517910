#include "bench/engines/engine.h"

#include "bench/engines/installation.h"
#include "bench/engines/provider_worker.h"
#include "graphs/precision/calibration.h"
#include "models/formats/format.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

std::vector<Engine> make_table() {
  std::vector<Engine> table;
  for (const Provider& provider : providers()) {
    table.push_back({provider.name, provider.available() ? std::optional(provider.version) : std::nullopt, &provider});
    table.back().follows_records = provider.has_device() && provider.list_variants;
  }
  const Provider& simd = find_provider("simd");
  table.push_back({.name = "auto", .version = simd.version, .provider = &simd, .follows_records = true});
  for (const Framework& framework : frameworks()) {
    table.push_back({.name = framework.name, .version = installed_version(framework), .framework = &framework});
  }
  return table;
}

}  // namespace

void Engine::require(Precision precision) const {
  if (framework == nullptr && !available()) fail<Unsupported>("{} is not in this build of Ridge", name);
  if (!available()) fail<Unsupported>("{0} is not installed; run 'ridge engines install {0}'", name);
  if (provider != nullptr) return provider->require(precision);
  if (std::ranges::count(framework->precisions, precision) == 0) {
    fail<Unsupported>("Ridge does not run {} in {}", name, precision_name(precision));
  }
}

IntegerRules Engine::integer_rules(Precision precision) const {
  if (precision != Precision::int8 || framework == nullptr) return {};
  return {find_named(formats(), "format", framework->format).integers == Format::Integers::symmetric,
          framework->weight_bits};
}

Model Engine::prepared(Model model, Precision precision, const Ranges& ranges) const {
  if (precision != Precision::f32) model.format.clear();  // it is no longer what its file holds
  if (framework == nullptr || precision == Precision::int8) {
    model.graph = in_precision(std::move(model.graph), precision, ranges, integer_rules(precision));
  }
  return model;
}

std::vector<std::string> Engine::worker_command() const {
  return framework != nullptr ? framework_worker_command(*framework) : provider_worker_command();
}

const std::vector<Engine>& engines() {
  static const std::vector<Engine> table = make_table();
  return table;
}

}  // namespace ridge
