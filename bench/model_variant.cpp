#include "bench/model_variant.h"

#include "bench/network_row.h"
#include "bench/sweep.h"

namespace ridge {

void ModelVariant::load(const LocalModel& model, Refusals& refusals) {
  request.model = model.source;
  request.weights = model.weights;
  const auto make_workload = [&] { workload = std::make_shared<Workload>(request); };
  refusal = refusals.attempt(label, [&] { files = files_read_by([&] { model.naming_origin(make_workload); }); });
  if (workload) size_text = workload->size_text();
}

Row ModelVariant::row(NetworkJob job, AskedPrecision asked) const {
  job.precision = job.engine->precision_for(workload ? workload->file() : ModelFile(), asked);
  if (workload) {
    job.workload = workload;
    Row row = network_row(label, job);
    row.fingerprints.push_back(model_fingerprint(label, files));
    if (!job.choices.records.empty())
      row.fingerprints.push_back(records_fingerprint(row.provider, job.choices.records));
    return row;
  }
  Row row{.family = label,
          .provider = job.engine->name,
          .settings = network_settings(job, size_text, request.batch),
          .precision = job.precision,
          .threads = job.threads * job.conditions.instances(),
          .cores = std::ssize(job.cpus),
          .timed_by_worker = true};
  apply_choices(row, job.engine->provider, job.choices, job.without.empty() ? "" : "/without:" + job.without);
  row.settings += job.conditions.name_segments();
  return refused(row, refusal);
}

}  // namespace ridge
