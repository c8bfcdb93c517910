#pragma once

#include <algorithm>
#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bench/engines/session.h"
#include "bench/networks/unread_file.h"
#include "bench/networks/user_inputs.h"
#include "bench/validation/accuracy_check.h"

namespace ridge {

// In the place of a Workload, where Ridge's reader refuses the file. Each framework that reads its format takes it as
// it is, and they check each other.
class UnreadModel {
 public:
  struct Settings {
    protocol::Load request;
    std::shared_ptr<const UserInputs> inputs;  // null for seeded ones
    std::string refusal;                       // the reader's
    std::vector<const Engine*> chosen;         // any other that is installed may still do the check
    std::optional<double> timeout_seconds;
  };
  // It starts no engine. Throws InputError if none of those chosen takes such a file, or the sizes do not suit it.
  UnreadModel(UnreadFile file, Settings settings);

  const protocol::Load& request() const { return settings_.request; }
  const UnreadFile& file() const { return file_; }
  Precision precision() const { return file_.outline ? file_.outline->precision : Precision::f32; }
  Index vocabulary() const { return file_.outline ? file_.outline->vocabulary : 0; }  // 0 unless it is a language model
  // Empty unless the file states its inputs, or a framework has told them.
  const SizedInputs& sizes() const { return sizes_; }
  Index batch() const { return sizes_.graph.inputs.empty() ? request().batch : sizes_.batch; }
  // Whether it is an installed framework that takes the file.
  bool goes_to(const Engine& engine) const { return std::ranges::count(takers_, &engine) > 0; }
  double time_limit(const Engine& engine, const Choices& choices = {}) const;

  // The rest start frameworks. This one throws InputError unless one of those chosen runs the file.
  void require_runnable();
  // Throws that too, and Unsupported with the reason why this engine gets no time.
  void require(const Engine& engine, Precision precision);
  std::unique_ptr<Session> start(Launch launch);

  struct Verdict {
    std::optional<AccuracyCheck> accuracy;  // empty if it is unchecked
    std::string text;                       // for the row's label
  };
  // Throws std::runtime_error if another framework disagrees, and none agrees.
  Verdict check(const Engine& engine, Precision precision, const std::vector<Tensor>& outputs);

 private:
  // A framework's run in the file's own precision.
  struct Answer {
    std::vector<Tensor> outputs;
    bool repeats = false;  // whether a second run gives the same
    std::exception_ptr failure;
  };

  bool takes_file(const Engine& engine, Precision precision) const;
  protocol::Describe::Reply ask_for_ports() const;
  void make_inputs();
  std::unique_ptr<Session> start_on(Launch launch, const std::vector<Tensor>& inputs) const;
  Launch launch_for_check(const Engine& engine) const;
  const Answer& answer_of(const Engine& engine);
  bool magnifies_rounding(const Engine& engine, Precision precision);

  UnreadFile file_;
  Settings settings_;
  std::vector<const Engine*> takers_;  // the installed frameworks that take the file in its own precision
  SizedInputs sizes_;
  std::vector<Tensor> inputs_;
  std::vector<std::string> output_names_;
  std::map<const Engine*, Answer> answers_;
};

}  // namespace ridge
