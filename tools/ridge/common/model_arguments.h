#pragma once

#include <span>
#include <string>
#include <vector>

#include "bench/engines/engine.h"
#include "bench/harness/choices.h"
#include "bench/networks/model_variant.h"
#include "models/core/model.h"
#include "models/loading.h"
#include "models/locations/fetch.h"
#include "support/cli/command.h"
#include "tools/ridge/common/inference.h"

namespace ridge {

// The options of every command that takes a model.
struct ModelArguments {
  void add_to(Command& command);
  // All but MODEL. `engine_placeholder` is what --help shows for --engine.
  void add_options_to(Command& command, const std::string& engine_placeholder = "NAME");
  // MODEL, and only the options that choose what is read. `format_option` is the name for its format.
  void add_source_to(Command& command, const std::string& format_option);
  void add_running_options_to(Command& command, const std::string& engine_placeholder = "NAME");

  ModelOptions options() const;
  // Fetches the model if it is remote, and loads it with its weights.
  Model fetch_and_read(ModelOptions chosen) const;
  // The same, and throws InputError for a --dim that the model lacks.
  Model read(const ModelOptions& chosen) const;
  // The same without its dead layers. It prints the model's notes.
  Model load(const ModelOptions& chosen) const;
  // The model as a benchmark has it. A file that Ridge refuses is left to any frameworks among `jobs`.
  ModelVariant load_variant(const std::vector<NetworkJob>& jobs) const;
  // These throw InputError or Unsupported for a choice that is not available.
  const Engine& chosen_engine() const;
  const Provider& provider() const;
  Index thread_count() const;
  // Its precision is settled by Setup::for_file.
  Setup setup() const;
  // One for each pair of names, in place of --engine and --precision. Other choices apply to the engines that have
  // them.
  std::vector<Setup> setups(std::span<const std::string> engine_names, std::span<const std::string> precisions) const;
  // The zoo name, or the file's stem.
  std::string model_name() const { return model_labels({source})[0]; }

  std::string source;  // these two may hold a password; see without_secrets
  std::string weights;
  std::string format;
  std::string image_size;
  std::string batch = "1";
  std::vector<std::string> dims;
  std::vector<std::string> input_shapes;
  std::vector<std::string> tensors;
  std::string engine = "simd";
  std::string precision = kFilePrecision;
  std::string threads;
  ChoiceOptions choice_options;
  FetchOptions fetch_options;
  PassageOptions passage;  // for load_variant, in a command that adds them

 private:
  void add_reading_options_to(Command& command, const std::string& format_option);
};

// Throws InputError, with the nearest name, for a dimension that is given a size and that none of the models has.
void check_dim_names(const InputSizes& sizes, std::span<const Model> models);

}  // namespace ridge
