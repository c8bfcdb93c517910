#pragma once

#include <exception>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "bench/harness/refusals.h"
#include "bench/networks/instance.h"
#include "models/locations/fetch.h"

namespace ridge {

// A model at one size and batch, or the reason why it does not load so.
struct ModelVariant {
  // Fills in the members after `segments`. A file that Ridge's reader refuses is left to the frameworks among `jobs`.
  void load(const LocalModel& model, const std::vector<NetworkJob>& jobs, Refusals& refusals);
  // The sizes that the model's symbolic dimensions came to. Null if it did not load.
  const std::map<std::string, Index>* dims() const;
  bool is_language_model() const;
  void set_passage(const Passage& chosen);
  // What its user should know about the model.
  std::vector<std::string> notes() const {
    return workload != nullptr ? workload->notes() : std::vector<std::string>();
  }
  // These give `job` the model and its precision.
  NetworkJob job(NetworkJob job, AskedPrecision asked = {}) const;
  Row row(NetworkJob job, AskedPrecision asked = {}) const;

  std::string label;
  protocol::Load request;
  std::shared_ptr<const UserInputs> inputs;  // null for seeded ones
  std::string segments;                      // what --input-shape, --input and --tensors add to a row's name
  std::string size_text = request.image_size.empty() ? "unknown" : shape_text(request.image_size);
  Index batch = request.batch;  // a given shape may have another
  std::shared_ptr<Workload> workload;
  std::shared_ptr<UnreadModel> unread;
  std::set<Path> files;
  std::exception_ptr refusal;
  Passage passage;  // of a language model
};

// Throws InputError for a --dim that is not among those `known`.
[[noreturn]] void fail_unknown_dim(const std::string& name, const std::map<std::string, Index>& known);

// "/KEY:VALUE" for a dimension or an input, whose name comes from a file and could be mistaken for another segment's.
std::string size_segment(const std::string& name, const std::string& value);

}  // namespace ridge
