#pragma once

#include "bench/harness/refusals.h"
#include "bench/networks/instance.h"
#include "models/locations/fetch.h"

namespace ridge {

// A model at one size and batch, or the reason why it does not load so.
struct ModelVariant {
  // Fills in the members after `request`.
  void load(const LocalModel& model, Refusals& refusals);
  // `job` needs no workload and no precision.
  Row row(NetworkJob job, AskedPrecision asked = {}) const;

  std::string label;
  protocol::Load request;
  std::string size_text = request.image_size.empty() ? "unknown" : shape_text(request.image_size);
  std::shared_ptr<Workload> workload;
  std::set<Path> files;
  std::exception_ptr refusal;
};

}  // namespace ridge
