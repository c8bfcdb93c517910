#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/ridge/common/input_files.h"
#include "tools/ridge/common/model_arguments.h"
#include "tools/ridge/data/labels.h"

namespace ridge {

// --data, and the options that say how to read it.
struct DataOptions {
  void add_to(Command& command);
  // --data may name the list of labels in the place of its folder.
  bool names_list() const { return has_extension(place, {".txt", ".csv", ".tsv"}); }
  Path folder() const { return names_list() ? std::filesystem::absolute(place).parent_path() : Path(place); }

  std::string place;
  std::string labels;
  std::string label_offset = "0";
  RecipeOptions images;
};

// Counts of samples, by the model's first output.
struct Scores {
  Index samples = 0;
  Index agreeing = 0;         // whose best class is that of f32
  std::optional<Index> top1;  // these two need labels
  std::optional<Index> top5;
  double mean_error = 0;  // against f32, of each sample's worst output

  double share(Index count) const { return static_cast<double>(count) / static_cast<double>(samples); }
};

// A model on a user's data, with its answers in f32 on simd.
class Evaluation {
 public:
  // Throws InputError.
  Evaluation(const ModelArguments& arguments, const DataOptions& options, Index threads);

  const Model& model() const { return model_; }
  bool has_labels() const { return !labels_.empty(); }
  // What its user should know about the data and the model.
  const std::vector<std::string>& notes() const { return notes_; }
  // How many samples calibrate a model that has no scales, for int8.
  Index calibration_samples() const;

  // Throws Unsupported if the engine refuses, and std::runtime_error if it fails.
  Scores score(const Setup& setup);
  // The share of the samples that are lost: top-1 under that of f32 or, without labels, disagreement with f32. For a
  // model that gives no classes, it is the mean error.
  double loss(const Scores& scores) const;
  std::string loss_text() const;

 private:
  Scores run(const Setup& setup, bool is_baseline);

  Model model_;
  Samples samples_;
  Index classes_ = 0;  // 0 unless the first output is a class, or a score for each
  std::vector<Index> labels_;
  std::vector<std::string> notes_;
  std::vector<Index> f32_classes_;
  std::vector<std::vector<Tensor>> f32_outputs_;  // of as many samples as fit a limit of memory
  Scores f32_scores_;
};

}  // namespace ridge
