#include "bench/networks/model_variant.h"

#include "bench/networks/network_row.h"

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
  if (!workload) return refused(named_network_row(label, job, size_text, request.batch), refusal);
  job.workload = workload;
  Row row = network_row(label, job);
  row.fingerprints.push_back(model_fingerprint(label, files));
  if (!job.choices.records.empty()) row.fingerprints.push_back(records_fingerprint(row.provider, job.choices.records));
  return row;
}

}  // namespace ridge
