#include "bench/networks/model_variant.h"

#include <fmt/core.h>

#include <optional>
#include <string_view>

#include "bench/networks/network_row.h"
#include "bench/networks/unread_model.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

// Null if no framework could do better than the reader.
std::shared_ptr<UnreadModel> for_frameworks(const ModelVariant& variant, const std::vector<NetworkJob>& jobs,
                                            const std::string& refusal) {
  std::optional<UnreadFile> file = find_unread_file(variant.request);
  if (!file) return nullptr;
  UnreadModel::Settings settings{variant.request, variant.inputs, refusal};
  for (const NetworkJob& job : jobs) {
    settings.chosen.push_back(job.engine);
    settings.timeout_seconds = job.timeout_seconds;
  }
  return std::make_shared<UnreadModel>(std::move(*file), std::move(settings));
}

}  // namespace

void ModelVariant::load(const LocalModel& model, const std::vector<NetworkJob>& jobs, Refusals& refusals) {
  request.model = model.source;
  request.weights = model.weights;
  const auto read = [&] {
    try {
      files = files_read_by([&] { workload = std::make_shared<Workload>(request, inputs); });
    } catch (const UnsuitableInput&) {
      throw;
    } catch (const InputError& error) {
      unread = for_frameworks(*this, jobs, error.what());
      if (unread == nullptr) throw;
    }
  };
  refusal = refusals.attempt(label, [&] { model.naming_origin(read); });
  if (workload != nullptr) {
    size_text = workload->size_text();
    batch = workload->batch();
  } else if (unread != nullptr) {
    files = unread->file().files;
    batch = unread->batch();
    if (!unread->sizes().graph.inputs.empty()) size_text = ridge::size_text(unread->sizes().graph);
  }
  if (is_language_model()) set_passage(PassageOptions().one());
}

const std::map<std::string, Index>* ModelVariant::dims() const {
  if (workload != nullptr) return &workload->dims();
  return unread != nullptr ? &unread->sizes().dims : nullptr;
}

void ModelVariant::set_passage(const Passage& chosen) {
  passage = chosen;
  size_text = chosen.text();
}

bool ModelVariant::is_language_model() const {
  return (workload != nullptr && workload->language() != nullptr) || (unread != nullptr && unread->vocabulary() > 0);
}

NetworkJob ModelVariant::job(NetworkJob job, AskedPrecision asked) const {
  job.workload = workload;
  job.unread = unread;
  job.passage = passage;
  job.precision = unread != nullptr ? asked.value_or(unread->precision())
                                    : job.engine->precision_for(workload ? workload->file() : ModelFile(), asked);
  return job;
}

Row ModelVariant::row(NetworkJob job, AskedPrecision asked) const {
  job = this->job(std::move(job), asked);
  std::string work;
  for (const auto& [name, size] : request.dims) work += size_segment(name, std::to_string(size));
  Row row = network_row(label, job, {size_text, batch, work + segments});
  if (refusal) return refused(std::move(row), refusal);
  if (unread != nullptr) row.device = nullptr;
  row.fingerprints.push_back(model_fingerprint(label, files));
  if (inputs != nullptr) row.fingerprints.push_back(inputs->fingerprint());
  if (!job.choices.records.empty()) row.fingerprints.push_back(records_fingerprint(row.provider, job.choices.records));
  return row;
}

void fail_unknown_dim(const std::string& name, const std::map<std::string, Index>& known) {
  if (known.empty()) fail("--dim: no model names its dimensions; --input-shape=NAME=AxBxC sizes an input");
  fail_unknown("dimension", name, keys_of(known));
}

std::string size_segment(const std::string& name, const std::string& value) {
  static const std::set<std::string_view> kTaken = {
      "shape",           "batch",  "cores", "threads", "input",    "tensors",    "algorithm", "device",
      "without",         "cold",   "rate",  "streams", "machine",  "iterations", "repeats",   "min_time",
      "min_warmup_time", "trials", "model", "engine",  "precision"};
  return fmt::format("/{}{}:{}", safe_name(name, "-."), kTaken.contains(name) ? "_" : "", value);
}

}  // namespace ridge
