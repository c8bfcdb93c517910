#include "tools/ridge/data/evaluation.h"

#include <algorithm>
#include <cmath>

#include "graphs/passes/passes.h"
#include "graphs/precision/precision.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/numeric/distance.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr Index kNoClass = -1;

// A model may end in an ArgMax, and so give the class itself, or in one sigmoid, which chooses between two.
Index count_classes(const Graph& graph) {
  ValueId value = graph.outputs.at(0).value;
  const Shape& shape = graph.shape(value);
  const Index values = element_count(shape);
  if (values > 1) return std::ranges::count(shape, values) > 0 ? values : 0;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::count(node->outputs, value) == 0) continue;
    value = node->inputs[0];
    if (has_kind<Activation>(&*node, Activation::sigmoid)) return 2;
    if (operator_of<TopK>(&*node) != nullptr && is_integral(graph.type(graph.outputs[0].value)))
      return element_count(graph.shape(value));
    if (operator_of<Reshape>(&*node) == nullptr && operator_of<Cast>(&*node) == nullptr &&
        !is_range_clamp(graph, *node))
      break;
  }
  return 0;
}

// Of equal scores the first is the better, as in NumPy's argmax.
Index best_class(const Tensor& output) {
  if (output.values.size() == 1 && is_integral(output.type)) return output.integers[0];
  if (output.values.empty() || std::ranges::any_of(output.values, [](float x) { return std::isnan(x); }))
    return kNoClass;
  if (output.values.size() == 1) return output.values[0] > 0.5F ? 1 : 0;
  return std::ranges::max_element(output.values) - output.values.begin();
}

bool is_in_top_five(const std::vector<float>& scores, Index label) {
  Index better = 0;
  for (Index i = 0; i < std::ssize(scores); ++i) {
    better += scores[i] > scores[label] || (scores[i] == scores[label] && i < label) ? 1 : 0;
  }
  return better < 5;
}

double worst_error(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  double worst = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double error = distance_between(actual[i].values, expected[i].values).error;
    worst = std::isnan(error) ? HUGE_VAL : std::max(worst, error);
  }
  return worst;
}

Samples evenly_spaced(const Samples& samples, Index count) {
  std::vector<Index> positions(count);
  for (Index i = 0; i < count; ++i) positions[i] = i * samples.count / count;
  return samples.subset(std::move(positions));
}

}  // namespace

void DataOptions::add_to(Command& command) {
  command.option("--data", "DIR", place,
                 "Real inputs: images, .npy or .npz files, in a folder for each class or with a list of labels");
  command.option("--labels", "FILE|none", labels,
                 "Lines of a file's name and its class (default: labels.txt, if it is there)");
  command.option("--label-offset", "N", label_offset,
                 "Add this to each label, such as 1 where class 0 is the background");
  images.add_to(command);
}

Evaluation::Evaluation(const ModelArguments& arguments, const DataOptions& options, Index threads) {
  DataFiles files("--data", options.folder());
  files.leave_out(options.labels);
  const LabelSettings settings{options.names_list() ? options.place : options.labels,
                               options.label_offset == "0" ? 0 : parse_count("--label-offset", options.label_offset)};
  const ImageRecipe recipe = options.images.recipe();
  ModelOptions one_item = arguments.options();
  one_item.sizes.batch = 1;
  model_ = arguments.read(one_item);
  model_.graph = remove_dead_layers(std::move(model_.graph));
  const Graph& graph = model_.graph;
  const DataSet data(files, graph, recipe);
  if (model_.batch.value_or(graph.batch()) != 1)
    fail("--data goes through the model an item at a time; size it for a batch of 1");
  samples_ = data.samples;
  classes_ = count_classes(graph);
  if (classes_ > 0) labels_ = read_labels(files, data, settings, classes_);

  notes_ = model_.notes;
  notes_.insert(notes_.end(), data.notes.begin(), data.notes.end());
  if (!model_.trained) notes_.emplace_back("the weights are synthetic, so the model's classes mean nothing");
  if (classes_ == 0) {
    notes_.push_back(
        fmt::format("'{}' is {}, and not a score for each class, so labels play no part, and agreement is only "
                    "about where its largest value lies; go by the error",
                    graph.outputs[0].name, shape_text(graph.shape(graph.outputs[0].value))));
  }
  f32_scores_ = run({&find_named(engines(), "engine", "simd"), Precision::f32, threads}, true);
}

Index Evaluation::calibration_samples() const {
  constexpr Index kEnough = 100;
  return std::min(samples_.count, kEnough);
}

Scores Evaluation::score(const Setup& setup) {
  const bool is_baseline =
      setup.engine->name == "simd" && setup.precision == Precision::f32 && setup.choices.algorithm.empty();
  return is_baseline ? f32_scores_ : run(setup, false);
}

Scores Evaluation::run(const Setup& setup, bool is_baseline) {
  constexpr Index kMostValuesKept = Index{64} << 20;
  const std::string name = fmt::format("{} in {}", setup.engine->name, precision_name(setup.precision));
  show_progress("loading " + name);
  Inference inference(setup, setup.prepared(model_, evenly_spaced(samples_, calibration_samples())));
  Scores scores{samples_.count};
  if (has_labels()) scores.top1 = 0;
  if (has_labels() && classes_ == element_count(model_.graph.shape(model_.graph.outputs[0].value))) scores.top5 = 0;
  Index values_kept = 0;
  const Pace pace(samples_.count);
  for (Index sample = 0; sample < samples_.count; ++sample) {
    show_progress(fmt::format("running {} on sample {}", name, pace.text(sample)));
    const std::vector<Tensor> outputs = inference.run(samples_.inputs(sample));
    const Index best = best_class(outputs[0]);
    if (is_baseline) {
      f32_classes_.push_back(best);
      if (values_kept < kMostValuesKept) f32_outputs_.push_back(outputs);
      for (const Tensor& output : outputs) values_kept += std::ssize(output.values);
    }
    if (sample < std::ssize(f32_outputs_)) scores.mean_error += worst_error(outputs, f32_outputs_[sample]);
    if (best == kNoClass) continue;
    scores.agreeing += best == f32_classes_[sample] ? 1 : 0;
    if (scores.top1 && best == labels_[sample]) ++*scores.top1;
    if (scores.top5 && is_in_top_five(outputs[0].values, labels_[sample])) ++*scores.top5;
  }
  scores.mean_error /= static_cast<double>(f32_outputs_.size());
  clear_progress();
  return scores;
}

double Evaluation::loss(const Scores& scores) const {
  if (classes_ == 0) return scores.mean_error;
  return scores.share(scores.top1 ? std::max(f32_scores_.top1.value_or(0) - *scores.top1, Index{0})
                                  : scores.samples - scores.agreeing);
}

std::string Evaluation::loss_text() const {
  const std::string samples = counted(samples_.count, "sample");
  if (f32_scores_.top1)
    return fmt::format("what is lost of the top-1 accuracy of f32, which is {:.2f}% on {}",
                       100 * f32_scores_.share(*f32_scores_.top1), samples);
  return fmt::format("{} against f32, on {}",
                     classes_ == 0 ? "the mean error" : "the share of best classes that change", samples);
}

}  // namespace ridge
