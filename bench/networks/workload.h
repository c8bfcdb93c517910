#pragma once

#include <map>
#include <memory>
#include <vector>

#include "bench/engines/model_export.h"
#include "bench/networks/user_inputs.h"
#include "bench/validation/language_check.h"
#include "bench/validation/network_check.h"

namespace ridge {

// A model at one shape and batch: what all its rows share.
class Workload {
 public:
  // `request` needs only the fields that choose the model. Throws InputError if that does not load.
  explicit Workload(protocol::Load request, std::shared_ptr<const UserInputs> inputs = nullptr);

  const protocol::Load& request() const { return request_; }
  const UserInputs* user_inputs() const { return user_inputs_.get(); }  // null for seeded ones
  const std::string& size_text() const { return size_text_; }
  Index batch() const { return batch_; }
  const std::map<std::string, Index>& dims() const { return dims_; }
  const std::vector<std::string>& notes() const { return notes_; }
  const ModelFile& file() const { return file_; }
  bool is_trained() const { return is_trained_; }

  const LanguageModel* language() const { return language_.get(); }  // null for any other model

  // The rest is worked out only when a row runs, since it reads the weights.
  struct Expectation {
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;  // in f32
    std::vector<FinalSoftmax> softmaxes;
    Index macs;  // of one item
    Index weights;
  };
  const Expectation& expectation();
  // Calibration ranges from the inputs. Empty unless the precision is int8 and the model has no scales of its own.
  Ranges ranges(Precision precision);
  // Whether those leave every layer in f32, as in a network that is only an LSTM. Known once `ranges` has calibrated.
  bool has_nothing_to_quantize() const { return has_nothing_to_quantize_; }
  // The reference outputs for the graph that this engine is given.
  const std::vector<Tensor>& outputs(const Engine& engine, Precision precision);
  // The reference outputs for the model's file as it is.
  const std::vector<Tensor>& file_outputs(Precision precision);
  // Checks an engine's outputs against either of those.
  AccuracyCheck check(const std::vector<Tensor>& actual, const std::vector<Tensor>& references, Precision precision);
  // For a language model, in the place of all those: the logits of its check, on its weights in this precision.
  const ExpectedLogits& logits(Precision precision);
  // Converted files are large, so only the last that were asked for are kept.
  ModelExport& model_export(const Engine& engine, Precision precision);

 private:
  using Arithmetic = std::pair<Precision, IntegerRules>;

  const std::vector<Tensor>& outputs(const Arithmetic& arithmetic);

  protocol::Load request_;
  std::shared_ptr<const UserInputs> user_inputs_;
  std::string size_text_;
  Index batch_;
  std::map<std::string, Index> dims_;
  std::vector<std::string> notes_;
  ModelFile file_;
  bool is_trained_ = false;
  std::shared_ptr<const LanguageModel> language_;
  std::map<Precision, ExpectedLogits> logits_;
  std::unique_ptr<Expectation> expectation_;
  std::optional<Ranges> ranges_;
  bool has_nothing_to_quantize_ = false;
  std::map<Arithmetic, std::vector<Tensor>> outputs_;
  std::map<std::pair<Arithmetic, bool>, std::weak_ptr<ModelExport>> model_exports_;  // with logits, or without
};

}  // namespace ridge
