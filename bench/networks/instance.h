#pragma once

#include "bench/networks/conditions.h"
#include "bench/networks/passages.h"
#include "bench/networks/workload.h"

namespace ridge {

class UnreadModel;

struct NetworkJob {
  std::shared_ptr<Workload> workload;
  const Engine* engine;
  Precision precision;
  Index threads;  // of each instance
  std::vector<int> cpus;
  std::optional<double> timeout_seconds;  // for each answer of the worker
  Choices choices;
  std::string without;  // disabled optimisations, joined by '+'
  Conditions conditions;
  std::shared_ptr<UnreadModel> unread;  // in the place of the workload
  Index tuning_trials = 0;              // for a framework's own tuner
  bool counts_instructions = false;
  Passage passage;

  Index batch() const;
  // The multiply-adds of one item, which for a language model is its passage, and the weights. Not for an unread model.
  PassageCost cost() const;
  // Throws Unsupported if the engine cannot run it.
  void require() const;
  // How long the worker may take to answer one request, in seconds.
  double time_limit() const;
  // Instances have CPUs of their own where there are enough, and otherwise share them all. It calls `require`.
  Launch launch(Index instance = 0) const;
};

// A network in a worker: loaded, checked, and warm.
class Instance {
 public:
  // Throws Unsupported if the engine refuses, and std::runtime_error if it fails or gives a wrong answer.
  explicit Instance(const NetworkJob& job, Index number = 0);
  // The same, started as `launch` says, and warmed only by the run that is checked.
  Instance(const NetworkJob& job, const Launch& launch);

  // How many runs take about this long, from 1 to `most`.
  Index runs_in(double seconds, Index most) const;

  std::unique_ptr<Session> session;
  std::string description;     // its algorithms, or a framework's settings
  AccuracyCheck accuracy{};    // against reference at the same precision, or else against another framework
  bool is_checked = true;      // false where there is neither
  double precision_error = 0;  // the distance from f32
  double precision_cosine = 1;
  double fallback_share = 0;
  bool runs_own_file = false;  // whether it is a framework that took the user's file as it is

 private:
  void start_against_reference(const Launch& launch, const NetworkJob& job);
  void start_language_model(const Launch& launch, const NetworkJob& job);
  void start_unread(const Launch& launch, const NetworkJob& job);
  // Returns whether it runs the file as it is.
  bool start_framework(const Launch& launch, const NetworkJob& job);
};

}  // namespace ridge
